"""`tolka sync`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import click

from tolka.cli.common import Command, printable, setting
from tolka.cli.options import (
    beam_setting,
    encoding_setting,
    engine_settings,
    glossary_setting,
    memory_setting,
    model_setting,
    read_glossaries,
    source_setting,
)
from tolka.cli.review import Review, review_settings
from tolka.documents.formats import FORMATS
from tolka.documents.options import FileOptions
from tolka.memories import with_pair
from tolka.pipeline.passage import Passage
from tolka.pipeline.request import Translation
from tolka.sync import run
from tolka.sync.lock import NAME, Lock
from tolka.sync.project import Project
from tolka.translator import Translator

FAILING = ("missing", "outdated", "stale")
EXPLAINED = {
    "stale": "its source has changed since a person wrote it; edit it, or pass --accept",
    "left over": "it is a person's, and its source has gone",
    "outdated": "its source has lost or changed something",
}


@click.command(cls=Command)
@click.argument("path", metavar="SOURCE", type=click.Path(exists=True, path_type=Path))
@source_setting
@setting("--to", "targets", required=True, multiple=True, help="A target language's code. May repeat.")
@click.option("-o", "--output", required=True, help="A file's or a folder's name, with {lang} for the language.")
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if anything is missing or stale.")
@click.option("--accept", is_flag=True, help="Take stale translations to be right as they are.")
@setting("--lock", type=click.Path(dir_okay=False, path_type=Path), help=f"[default: {NAME} in SOURCE's folder]")
@setting("--format", type=click.Choice(FORMATS), help="Of a single file.  [default: by its extension]")
@encoding_setting
@beam_setting
@glossary_setting
@memory_setting
@review_settings
@model_setting
@engine_settings
def sync(
    path: Path, source: str, targets: tuple[str, ...], output: str, check: bool, accept: bool, **engine: Any
) -> None:
    """Translate what is new or changed in SOURCE, a file or a folder. A person's edits are never overwritten."""
    options = FileOptions(engine.pop("format"), engine.pop("encoding"), spelling="--{}")
    if path.is_dir() and options.format:
        raise click.UsageError("In a folder, each file's extension gives its format")
    lock = Lock(engine.pop("lock") or (path if path.is_dir() else path.parent) / NAME)
    project = Project(path, output, source, list(dict.fromkeys(targets)), options, lock)
    project.check()
    review, beam = Review(engine.pop("report"), engine.pop("strict")), engine.pop("beam")
    glossaries = read_glossaries(engine.pop("glossary"))
    terms = glossaries.pop("", None)
    engine |= {"glossaries": glossaries, "memory": with_pair(engine["memory"], source, project.targets)}
    with ExitStack() as stack:
        translator = cache(lambda: stack.enter_context(Translator(**engine)))  # Only if there is work for it.

        def translate(asked: Sequence[tuple[Path, Passage]], target: str) -> Iterator[Translation]:
            stream = translator().stream([passage for _, passage in asked], source, target, beam, glossary=terms)
            for (file, _), (passage, translation) in zip(asked, stream, strict=True):
                review.note(name := os.path.relpath(file), passage, translation)
                for warning in translation.warnings:
                    review.warn(f"{name}: {passage.place}, {warning}")
                yield translation

        kinds = set()
        for finding in run.check(project) if check else run.sync(project, translate, accept):
            kinds.add(finding.kind)
            line = ": ".join(filter(None, [os.path.relpath(finding.path), finding.kind, finding.detail]))
            line += f" ({EXPLAINED[finding.kind]})" if finding.kind in EXPLAINED else ""
            if finding.kind in ("stale", "skipped") and not check:
                review.warn(line)
            else:
                click.echo(printable(line))
    if check:
        raise SystemExit(not kinds.isdisjoint(FAILING))
    review.finish()
