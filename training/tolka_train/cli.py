"""The `tolka-train` command."""

import logging
from importlib.util import find_spec
from pathlib import Path

import click

from tolka import Translator
from tolka.cli.common import Commands, setting
from tolka.cli.options import beam_setting, source_setting, target_setting
from tolka.memories import Memories, with_pair
from tolka.pipeline.detection import detector_for
from tolka.pipeline.memory import TAG
from tolka_models.languages import closest, language_pairs
from tolka_models.store import Store
from tolka_models.tokenizer import Pair
from tolka_train.corpus import find_corpora
from tolka_train.recipe_file import read_recipe

device_setting = setting("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace a finished bundle in --out.")


@click.group(cls=Commands)
def main() -> None:
    """Train, compress and evaluate translation models."""
    if missing := [name for name in ("torch", "sacrebleu", "tensorboard") if not find_spec(name)]:
        raise click.ClickException(f"{missing[0]} is missing: install the train extra (pip install '.[train]')")


@main.command()
@click.argument("recipe", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@setting("--train", multiple=True, required=True, type=click.Path(), help="A corpus's prefix. May repeat.")
@setting("--dev", multiple=True, required=True, type=click.Path(), help="A validation corpus's prefix. May repeat.")
@setting("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The job's folder.")
@setting(
    "--lessons",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where a teacher's translations are kept, for any job to use. [default: OUT/lessons]",
)
@setting("--base", help="A model to start from, in place of the recipe's base.")
@click.option("--from", "source", help="In place of the recipe's source.")
@click.option("--to", "target", help="In place of the recipe's target.")
@click.option("--seed", help="In place of the recipe's seed.")
@device_setting
@overwrite_option
def run(
    recipe: Path,
    train: tuple[str, ...],
    dev: tuple[str, ...],
    out: Path,
    lessons: Path | None,
    device: str,
    overwrite: bool,
    **overrides: str | None,
) -> None:
    """Run RECIPE's stages, and write OUT/bundle and OUT/report.json. The same command resumes."""
    checked = read_recipe(recipe, out.resolve().name, **overrides)
    _check_is_free(out, overwrite)
    from tolka_train.inputs import JobInputs
    from tolka_train.job import Job
    from tolka_train.processes import joined

    with joined(device) as processes:
        if not processes.first:
            logging.getLogger("tolka").setLevel(logging.WARNING)
        Job(JobInputs(checked, train, dev, lessons or out / "lessons"), out, processes).run()


@main.command("adapt")
@click.argument("model")
@setting("--memory", multiple=True, required=True, type=click.Path(), help="TMX, PO, XLIFF or TSV. May repeat.")
@setting("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder for the result.")
@click.option("--from", "source", help="[default: the memory's]")
@click.option("--to", "target", help="[default: the memory's]")
@device_setting
@overwrite_option
def adapt_command(
    model: str, memory: tuple[str, ...], out: Path, source: str | None, target: str | None, device: str, overwrite: bool
) -> None:
    """Fine-tune MODEL on approved translations, and write OUT/bundle and OUT/report.json."""
    _check_is_free(out, overwrite)
    bundle = Store().open(model)
    targets = bundle.description.targets()
    memories = Memories(
        with_pair(memory, source, [target]), lambda texts: detector_for(tuple(targets), None).pooled(texts)
    )
    pairs = [
        (own, other)
        for own, other in language_pairs(targets)
        if closest(source or own, [own]) and closest(target or other, [other]) and memories.has(own, other)
    ]
    if len(pairs) != 1:
        advice = "Choose one with --from and --to" if pairs else "State the memory's with --from and --to"
        raise click.ClickException(f"The memory has {len(pairs)} of the language pairs of {model}. {advice}")
    from tolka_train.adapting import adapt
    from tolka_train.processes import joined

    entries = memories.of(*pairs[0]).entries
    plain = [(TAG.sub("", text), TAG.sub("", entries[text])) for text in entries if "\0" not in text]
    with joined(device) as processes:
        adapt(bundle, bundle.description.pair(*pairs[0]), plain, out, processes)


def _check_is_free(out: Path, overwrite: bool) -> None:
    if (out / "bundle").exists() and not overwrite:
        raise click.ClickException(f"{out / 'bundle'} exists; pass --overwrite to replace it")


@main.command("evaluate")
@click.argument("model")
@source_setting
@target_setting
@setting("--test", required=True, help="The test corpus's prefix.")
@beam_setting
def evaluate_command(model: str, source: str, target: str, test: str, beam: int | None) -> None:
    """Print MODEL's BLEU, chrF and speed on a corpus."""
    from tolka_train.evaluation import evaluate

    (corpus,) = find_corpora([test], [Pair(source=source, target=target)])
    with Translator(model) as translator:
        click.echo(evaluate(translator, corpus, beam))
