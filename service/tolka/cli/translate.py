"""`tolka translate`."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from tolka.cli.common import Command, setting
from tolka.cli.options import (
    beam_setting,
    encoding_setting,
    engine_settings,
    format_setting,
    glossary_setting,
    memory_setting,
    model_setting,
    read_glossaries,
    repair_setting,
    target_setting,
)
from tolka.cli.review import Review, review_settings
from tolka.documents.files import read_file, write_file
from tolka.documents.formats import DELIMITERS, TABLES
from tolka.documents.options import FileOptions
from tolka.memories import with_pair
from tolka.pipeline.detection import AUTO
from tolka.pipeline.glossary import names_for
from tolka.pipeline.passage import Passage
from tolka.pipeline.request import Translation
from tolka.translator import Translator

STDIN = Path("-")

Files = Sequence[tuple[Path, Any]]  # Each with its output.


@click.command(cls=Command)
@click.argument("file", type=click.Path(exists=True, allow_dash=True, path_type=Path), default="-")
@setting("--from", "source", required=True, help="The source language's code, or auto.")
@target_setting
@click.option("-o", "--output", type=click.Path(path_type=Path), help="[default: stdout]")
@beam_setting
@format_setting
@encoding_setting
@glossary_setting
@memory_setting
@setting("--column", multiple=True, type=click.Path(), help="Of a table, or of each in a folder. May repeat.")
@setting("--ray", metavar="ADDRESS", help="Of a Ray cluster that this machine is in, or auto, or local.")
@review_settings
@repair_setting
@model_setting
@engine_settings
def translate(file: Path, output: Path | None, ray: str | None, glossary: tuple[str, ...], **engine: Any) -> None:
    """Translate FILE, or stdin: plain text line for line, a document, or a table's columns."""
    options = FileOptions(engine.pop("format"), engine.pop("encoding"), engine.pop("column"), spelling="--{}")
    request = {name: engine.pop(name) for name in ("source", "target", "beam")}
    glossaries = read_glossaries(glossary)
    request["glossary"] = glossaries.pop("", None)
    engine["glossaries"] = _applying(glossaries, request["source"], request["target"])
    engine["memory"] = with_pair(engine["memory"], request["source"], [request["target"]])
    if ray and (engine.pop("memory") or engine["report"]):
        raise click.UsageError("--memory and --report are not for --ray")
    review = Review(engine.pop("report"), engine.pop("strict"))
    if (ray or file.is_dir()) and (not (file.is_file() or file.is_dir()) or output in (None, STDIN)):
        raise click.UsageError("--ray, or a folder, needs both FILE and -o OUT")
    files = _tables(file, output) if output and file.is_dir() else [(file, output)]
    if ray and output:
        del engine["processes"]  # Ray has its own.
        warnings = _on_ray(ray, output.resolve(), files, options, request | engine)
    else:
        warnings = _alone(files, options, request, engine, review)
    for warning in warnings:
        review.warn(warning)
    review.finish()


def _alone(
    files: Files, options: FileOptions, request: dict[str, Any], engine: dict[str, Any], review: Review
) -> Iterator[str]:
    def noted(name: str, translated: Iterable[tuple[Passage, Translation]]) -> Iterator[tuple[Passage, Translation]]:
        for passage, translation in translated:
            review.note(name, passage, translation)
            yield passage, translation

    with Translator(**engine) as translator:
        for path, output in files:
            # Unbuffered, because Python cannot exit while a thread waits inside a buffer.
            with open(sys.stdin.fileno() if path == STDIN else path, "rb", 0, closefd=path != STDIN) as stream:
                name = "<stdin>" if path == STDIN else str(path)
                file = read_file(stream, name, options, request["source"], request["target"])
                translated = noted(name, translator.stream(file.passages(), **request))
                for warning in write_file(file, translated, output, bool(output)):
                    yield f"{name}: {warning}" if len(files) > 1 else warning


def _on_ray(address: str, output: Path, files: Files, options: FileOptions, settings: dict[str, Any]) -> Iterator[str]:
    if not find_spec("ray"):
        raise click.ClickException("Ray is missing: install the ray extra (pip install '.[ray]')")
    from tolka.cluster.connection import connected
    from tolka.cluster.job import RayJob

    is_table = options.columns or any(path.suffix.lower()[1:] in DELIMITERS for path, _ in files)
    job = RayJob(output.with_name(f".{output.name}.parts"), format=options.format if is_table else "text", **settings)
    with connected(address):
        yield from job.run(files, options)


def _applying(glossaries: dict[str, dict[str, str]], source: str, target: str) -> dict[str, dict[str, str]]:
    names = list(glossaries) if source.lower() == AUTO else names_for(glossaries, source, target)
    for name in glossaries.keys() - names:
        click.echo(f"Warning: the glossary for {name} is not used for {source} → {target}", err=True)
    return {name: glossaries[name] for name in names}


def _tables(folder: Path, output: Path) -> Files:
    """Each table at any depth in `folder`, and its place in `output`."""
    ends = (*TABLES, *(f".{format}" for format in DELIMITERS))
    paths = sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in ends and path.is_file())
    if not paths or output.resolve().is_relative_to(folder.resolve()):
        raise click.UsageError(f"{folder} must hold files that end in {', '.join(ends)}, and OUT must be outside it")
    for path in paths:
        (output / path.parent.relative_to(folder)).mkdir(parents=True, exist_ok=True)
    return [(path, output / path.relative_to(folder)) for path in paths]
