"""The `tolka` command."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, fields
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args

import click
from tqdm import tqdm

from tolka.commands import Commands, setting
from tolka.documents.columns import EXTENSIONS as TABLES
from tolka.documents.files import FORMATS, Reading
from tolka.settings import BATCH_ROWS, CACHE_TOKENS, MAX_QUEUE, MODEL_MEMORY, SENTENCE_CACHE, ServerSettings
from tolka.text.glossary import read_terms
from tolka.translator import Translator
from tolka_models.bundle import Bundle
from tolka_models.errors import ModelError
from tolka_models.graph.plan import Precision
from tolka_models.languages import language_pairs
from tolka_models.spec import MAX_BEAM
from tolka_models.store import DEFAULT_MODEL, Store

POSITIVE = click.IntRange(min=1)

home_setting = setting("--home", type=click.Path(file_okay=False), help="The model store.  [default: ~/.cache/tolka]")


def engine_settings(command: Callable[..., None]) -> Any:
    """The options that are passed on to Translator."""
    for option in (
        setting("--cache-tokens", type=POSITIVE, default=CACHE_TOKENS, help="Cached positions a lane and worker."),
        setting("--batch-rows", type=POSITIVE, default=BATCH_ROWS, help="Decoder rows a lane and worker."),
        setting("--workers", type=POSITIVE, help="Decoding threads.  [default: one a core, or one on a GPU]"),
        setting("--precision", type=click.Choice(get_args(Precision)), help="[default: int8; float32 on a GPU]"),
        setting("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto"),
        home_setting,
    ):
        command = option(command)
    return command


repair_setting = setting(
    "--repair", type=bool, default=True, help="Translate a faulty sentence again; if false, only warn."
)
model_setting = setting(
    "--model",
    multiple=True,
    type=click.Path(),
    help="A built-in name, a pair such as de-en, a folder or a hub name. May repeat.  [default: all installed]",
)


@click.group(cls=Commands)
@click.version_option(package_name="tolka")
def main() -> None:
    """Fast self-hosted machine translation."""


@main.command()
@setting("--host", default="127.0.0.1")
@setting("--port", type=click.IntRange(0, 65535), default=8000)
@model_setting
@setting("--glossary", multiple=True, type=click.Path(), help="PAIR=FILE, such as en-de=terms.tsv. May repeat.")
@repair_setting
@engine_settings
@setting("--model-memory", type=POSITIVE, default=MODEL_MEMORY, help="MB for the models in memory.")
@setting("--sentence-cache", type=click.IntRange(0), default=SENTENCE_CACHE, help="MB of recent results, a model.")
@setting("--max-body-bytes", type=POSITIVE, default=ServerSettings.max_body_bytes, help="The largest request.")
@setting("--max-file-bytes", type=POSITIVE, default=ServerSettings.max_file_bytes, help="The largest upload.")
@setting("--max-texts", type=POSITIVE, default=ServerSettings.max_texts, help="The most texts in a request.")
@setting("--max-requests", type=POSITIVE, default=ServerSettings.max_requests, help="The most requests in progress.")
@setting("--max-queue", type=POSITIVE, default=MAX_QUEUE, help="The most sentences in a request, and in a lane.")
@setting("--api-keys", type=click.Path(dir_okay=False, path_type=Path), help="A file of keys, which are then needed.")
@setting("--rate-limit", help="Texts for each key, or else for each address, such as 600/minute.")
@setting("--rate-storage", default=ServerSettings.rate_storage, help="Or redis://HOST, which replicas can share.")
@setting("--cors-origin", multiple=True, help="An origin whose pages may call this server. May repeat.")
@setting("--downloads", type=click.Path(file_okay=False, path_type=Path), help="[default: a temporary folder]")
@setting("--root-path", default="", help="The prefix that a proxy takes off the path.")
def serve(host: str, port: int, root_path: str, glossary: tuple[str, ...], **options: Any) -> None:
    """Serve translations over HTTP."""
    import uvicorn  # The other commands start faster without the web stack.

    from tolka.api.access import read_keys
    from tolka.api.app import create_app
    from tolka.api.process import prepare

    files = [options["api_keys"], *(value.partition("=")[2] for value in glossary)]
    options["api_keys"] = read_keys(options["api_keys"]) if options["api_keys"] else {}
    settings = ServerSettings(**{field.name: options.pop(field.name) for field in fields(ServerSettings)})
    with Translator(**options, glossaries=_glossaries(glossary, None)) as translator:
        prepare(may_restart=all(Path(path).is_file() for path in files if path))  # A pipe cannot be read twice.
        uvicorn.run(create_app(translator, settings), host=host, port=port, root_path=root_path, access_log=False)


@main.command()
@click.argument("file", type=click.Path(exists=True, allow_dash=True, path_type=Path), default="-")
@setting("--from", "source", required=True, help="The source language's code, or auto.")
@setting("--to", "target", required=True, help="The target language's code.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="[default: stdout]")
@setting("--beam", type=click.IntRange(1, MAX_BEAM), help="[default: the model's]")
@setting("--format", type=click.Choice(FORMATS), help="[default: by FILE's extension, or else text]")
@setting("--encoding", default="utf-8-sig", help="The input's encoding. Output is UTF-8.")
@setting("--glossary", multiple=True, type=click.Path(), help="A file of term<TAB>translation lines. May repeat.")
@setting("--column", help="Of a JSON Lines or Parquet file, or of each in a folder.")
@setting("--ray", metavar="ADDRESS", help="Of a Ray cluster that this machine is in, or auto, or local.")
@repair_setting
@model_setting
@engine_settings
def translate(
    file: Path, source: str, target: str, output: Path | None, ray: str | None, glossary: tuple[str, ...], **engine: Any
) -> None:
    """Translate FILE, or stdin: plain text line for line, a document, or a column."""
    reading = Reading(**{field.name: engine.pop(field.name) for field in fields(Reading)})
    terms = _glossaries(glossary, pair := f"{source}-{target}".lower())
    request: dict[str, Any] = {
        "source": source,
        "target": target,
        "beam": engine.pop("beam"),
        "glossary": terms.pop(pair, None),
    }
    if (ray or file.is_dir()) and (not (file.is_file() or file.is_dir()) or output in (None, Path("-"))):
        raise click.UsageError("--ray, or a folder, needs both FILE and -o OUT")
    files: list[tuple[Path, Any]] = _tables(file, output) if output and file.is_dir() else [(file, output)]

    def alone() -> Iterator[str]:
        with Translator(**engine, glossaries=terms) as translator:
            for path, out in files:
                with nullcontext(sys.stdin.buffer) if path == Path("-") else path.open("rb") as stream:
                    yield from translator.stream_file(stream, out, **request, **asdict(reading), progress=bool(out))

    def on_ray(address: str, output: Path) -> Iterator[str]:
        if not find_spec("ray"):
            raise click.ClickException("Ray is missing: install the ray extra (pip install '.[ray]')")
        from tolka.cluster.connection import connected
        from tolka.cluster.job import RayJob

        job = RayJob(output.resolve().with_name(f".{output.resolve().name}.parts"), **request, **engine)
        with connected(address):
            yield from job.run(files, reading)

    for warning in on_ray(ray, output) if ray and output else alone():
        tqdm.write(f"Warning: {warning}", sys.stderr)


def _tables(folder: Path, output: Path) -> list[tuple[Path, Any]]:
    """Each table at any depth in `folder`, and its place in `output`."""
    paths = sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in TABLES and path.is_file())
    if not paths or output.resolve().is_relative_to(folder.resolve()):
        raise click.UsageError(f"{folder} must hold files that end in {', '.join(TABLES)}, and OUT must be outside it")
    for path in paths:
        (output / path.parent.relative_to(folder)).mkdir(parents=True, exist_ok=True)
    return [(path, output / path.relative_to(folder)) for path in paths]


def _glossaries(settings: Sequence[str], pair: str | None) -> dict[str, dict[str, str]]:
    """Terms by language pair. A file is for the pair before its `=`, or else for `pair`."""
    glossaries: dict[str, dict[str, str]] = {}
    for value in settings:
        stated = re.fullmatch(r"([A-Za-z]+(?:-[A-Za-z]+)+)=(.+)", value)
        if not stated and not pair:
            raise click.UsageError(f"Give the glossary's language pair, as in --glossary en-de={value}")
        own, path = stated.groups() if stated else (str(pair), value)
        glossaries.setdefault(own.lower(), {}).update(read_terms(Path(path)))
    return glossaries


@main.command()
@click.argument("models", nargs=-1)
@engine_settings
def pull(models: tuple[str, ...], **engine: Any) -> None:
    """Download, convert and install MODELS, or else the default model. A pair such as de-en is OPUS-MT's model."""
    for model in models or [DEFAULT_MODEL]:
        with Translator(model, **engine) as translator:
            for name, bundle in translator.catalogue.bundles.items():
                Store(engine["home"]).install(bundle)
                click.echo(f"{name} is ready in {bundle.folder}\nLicence: {bundle.description.licence or 'not stated'}")


@main.command()
@click.argument("model")
@home_setting
def remove(model: str, home: str | None) -> None:
    """Uninstall MODEL, and delete it from the store."""
    Store(home).remove(model)


@main.command()
@home_setting
def models(home: str | None) -> None:
    """List the models in the store, and those installed from elsewhere."""
    store = Store(home)
    installed = store.installed()
    for folder in dict.fromkeys([*(each for each in installed if isinstance(each, Path)), *store.converted()]):
        try:
            bundle = Bundle(folder)
            name, pairs = bundle.description.name, [*map("-".join, language_pairs(bundle.description.targets()))]
            listed = ",".join(pairs) if len(pairs) <= 10 else f"{len(pairs)} pairs"
            state = "installed" if folder in installed or name in installed else "not installed"
            click.echo(f"{name}\t{listed}\t{bundle.size() / 1e6:.0f} MB\t{folder}\t{state}")
        except ModelError as error:
            click.echo(f"Warning: {error}", err=True)
