"""What a command tells its user to look at: warnings as they arise, and a report of the least sure passages."""

import csv
import heapq
import io
import sys
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from tolka.cli.common import printable, setting
from tolka.documents.delimited import as_text
from tolka.documents.output import open_output
from tolka.pipeline.passage import Passage, outline
from tolka.pipeline.request import Translation

MAX_ROWS = 10_000
COLUMNS = ("confidence", "file", "place", "source", "translation", "warnings")


def review_settings(command: Callable[..., None]) -> Any:
    report = setting(
        "--report", type=click.Path(dir_okay=False, path_type=Path), help="A TSV file of what to review first."
    )
    return report(setting("--strict", is_flag=True, help="Exit with 1 if there is a warning.")(command))


class Review:
    def __init__(self, report: Path | None, strict: bool) -> None:
        self._report, self._strict, self._warnings = report, strict, 0
        self._rows: list[tuple[float, int, list[str]]] = []  # A heap, with the surest on top.
        self._numbers = count()
        if report and not report.resolve().parent.is_dir():
            raise click.UsageError(f"Cannot write {report}: its folder does not exist")

    def warn(self, warning: str) -> None:
        self._warnings += 1
        tqdm.write(f"Warning: {printable(warning)}", sys.stderr)

    def note(self, file: object, passage: Passage, translation: Translation) -> None:
        if self._report and translation.confidence < 1:
            texts = [
                str(file),
                passage.place,
                outline(passage.items),
                outline(translation.items),
                "; ".join(translation.warnings),
            ]
            heapq.heappush(self._rows, (-translation.confidence, -next(self._numbers), texts))
            if len(self._rows) > MAX_ROWS:
                heapq.heappop(self._rows)

    def finish(self) -> None:
        if self._report:
            writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
            writer.writerow(COLUMNS)
            for negative, _, texts in sorted(self._rows, reverse=True):
                writer.writerow([f"{-negative:.3f}", *(as_text(" ".join(each.split())) for each in texts)])
            with open_output(self._report) as file:
                file.write(text.getvalue().encode())
        if self._strict and self._warnings:
            raise click.ClickException(f"--strict allows no warning, and there are {self._warnings}")
