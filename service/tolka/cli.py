"""The `tolka` command."""

import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import click
from tqdm import tqdm

from tolka.commands import Commands, setting
from tolka.documents.files import FORMATS, translate_file
from tolka.settings import BATCH_ROWS, CACHE_TOKENS, MAX_QUEUE, Limits
from tolka.text.glossary import read_terms
from tolka.translator import Translator
from tolka_models.bundle import Bundle
from tolka_models.errors import ModelError
from tolka_models.spec import MAX_BEAM
from tolka_models.store import Store

POSITIVE = click.IntRange(min=1)

home_setting = setting("--home", type=click.Path(file_okay=False), help="The model store.  [default: ~/.cache/tolka]")


def engine_settings(command: Callable[..., None]) -> Any:
    """The options that are passed on to Translator."""
    for option in (
        setting("--cache-tokens", type=POSITIVE, default=CACHE_TOKENS, help="Cached positions a lane and worker."),
        setting("--batch-rows", type=POSITIVE, default=BATCH_ROWS, help="Decoder rows a lane and worker."),
        setting("--workers", type=POSITIVE, help="Decoding threads.  [default: one a core, or one on a GPU]"),
        setting("--precision", type=click.Choice(["int8", "float32"]), help="[default: int8; float32 on a GPU]"),
        setting("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto"),
        home_setting,
    ):
        command = option(command)
    return command


repair_setting = setting(
    "--repair", type=bool, default=True, help="Translate a faulty sentence again; if false, only warn."
)
model_setting = setting(
    "--model", multiple=True, type=click.Path(), help="A built-in name, a folder or a hub name. May repeat."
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
@setting("--max-body-bytes", type=POSITIVE, default=Limits.max_body_bytes, help="The largest request.")
@setting("--max-texts", type=POSITIVE, default=Limits.max_texts, help="The most texts in a request.")
@setting(
    "--max-queue", type=POSITIVE, default=MAX_QUEUE, help="The most sentences in a request, and waiting in a lane."
)
def serve(host: str, port: int, max_body_bytes: int, max_texts: int, glossary: tuple[str, ...], **engine: Any) -> None:
    """Serve translations over HTTP."""
    import uvicorn  # The other commands start faster without the web stack.

    from tolka.api.app import create_app

    with Translator(**engine, glossaries=_glossaries(glossary, None)) as translator:
        app = create_app(translator, Limits(max_body_bytes, max_texts))
        uvicorn.run(app, host=host, port=port, access_log=False)


@main.command()
@click.argument("file", type=click.File("rb"), default="-")
@setting("--from", "source", required=True, help="The source language's code.")
@setting("--to", "target", required=True, help="The target language's code.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="[default: stdout]")
@setting("--beam", type=click.IntRange(1, MAX_BEAM), help="[default: the model's]")
@setting("--format", type=click.Choice(FORMATS), help="[default: by FILE's extension, or else text]")
@setting("--encoding", default="utf-8-sig", help="The input's encoding. Output is UTF-8.")
@setting("--glossary", multiple=True, type=click.Path(), help="A file of term<TAB>translation lines. May repeat.")
@repair_setting
@model_setting
@engine_settings
def translate(
    file: BinaryIO,
    source: str,
    target: str,
    output: Path | None,
    beam: int | None,
    format: str | None,
    encoding: str,
    glossary: tuple[str, ...],
    **engine: Any,
) -> None:
    """Translate FILE, or stdin: plain text line for line, or a document."""
    with Translator(**engine, glossaries=_glossaries(glossary, f"{source}-{target}")) as translator:
        submit = partial(translator.submit, source=source, target=target, beam=beam)
        for warning in translate_file(file, output, submit, (source, target), format, encoding, bool(output)):
            tqdm.write(f"Warning: {warning}", sys.stderr)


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
@click.argument("model", required=False)
@engine_settings
def pull(model: str | None, **engine: Any) -> None:
    """Download, convert and compile MODEL now, or else the default model."""
    with Translator(model, **engine) as translator:
        for name, loaded in translator.models.items():
            click.echo(f"{name} is ready in {loaded.bundle.folder}")


@main.command()
@home_setting
def models(home: str | None) -> None:
    """List the installed models."""
    for folder in Store(home).installed():
        try:
            bundle = Bundle(folder)
            pairs = ",".join(f"{pair.source}-{pair.target}" for pair in bundle.description.pairs)
            click.echo(f"{bundle.description.name}\t{pairs}\t{bundle.size() / 1e6:.0f} MB\t{folder}")
        except ModelError as error:
            click.echo(f"Warning: {error}", err=True)
