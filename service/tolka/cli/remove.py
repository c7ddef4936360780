"""`tolka remove`."""

import click

from tolka.cli.common import Command
from tolka.cli.options import home_setting
from tolka_models.store import Store


@click.command(cls=Command)
@click.argument("model")
@home_setting
def remove(model: str, home: str | None) -> None:
    """Uninstall MODEL, and delete it from the store."""
    Store(home).remove(model)
