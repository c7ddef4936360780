"""`tolka check`."""

from pathlib import Path

import click

from tolka.cli.common import Command, printable
from tolka.cli.options import encoding_setting, format_setting, source_setting, target_setting
from tolka.documents.aligned import read_units
from tolka.documents.options import FileOptions
from tolka.errors import naming
from tolka.pipeline.review import check_passage

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(cls=Command)
@click.argument("file", type=FILE)
@click.argument("translation", type=FILE, required=False)
@source_setting
@target_setting
@format_setting
@encoding_setting
def check(
    file: Path, translation: Path | None, source: str, target: str, format: str | None, encoding: str | None
) -> None:
    """Check a PO or XLIFF FILE, or the TRANSLATION of any FILE, with no model. Exit with 1 if it has a fault."""
    checked = faulty = 0
    for unit in read_units(file, translation, FileOptions(format, encoding, spelling="--{}"), source, target):
        with naming(f"{file}: {unit.source.place}"):
            found = check_passage(unit.source, unit.target, source, target)
        checked, faulty = checked + 1, faulty + bool(found)
        for fault in found:
            click.echo(printable(f"{translation or file}: {unit.target.place}: {fault.kind}: {fault}"))
    click.echo(f"{faulty} of {checked} translations have a fault.", err=True)
    raise SystemExit(bool(faulty))
