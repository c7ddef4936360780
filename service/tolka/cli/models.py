"""`tolka models`."""

from pathlib import Path

import click

from tolka.cli.common import Command
from tolka.cli.options import home_setting
from tolka_models.bundle import Bundle
from tolka_models.errors import ModelError
from tolka_models.languages import language_pairs
from tolka_models.store import Store


@click.command(cls=Command)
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
