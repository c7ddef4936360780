"""`tolka pull`."""

from dataclasses import fields
from typing import Any

import click

from tolka.cli.common import Command, setting
from tolka.cli.options import engine_settings, index_setting
from tolka.registry.install import InstallOptions
from tolka.registry.pulling import Pulled, Puller
from tolka.translator import Translator
from tolka_models.errors import NotFoundError, TolkaError
from tolka_models.sources.local import DEFAULT_MODEL
from tolka_models.store import Store


@click.command(cls=Command)
@click.argument("models", nargs=-1)
@index_setting
@setting("--dense", is_flag=True, help="Fit no PVQ.")
@setting("--compact", is_flag=True, help="Halve the word tables with residual PVQ, for about 0.5 BLEU.")
@setting("--skip-check", is_flag=True, help="Install a model even if it does not seem to translate.")
@engine_settings
def pull(models: tuple[str, ...], model_index: str | None, **engine: Any) -> None:
    """Install or renew MODELS, or else the default model.

    Each is a pair (de-en), a language (de, to and from English), all, a hub name or a folder.
    """
    options = InstallOptions(**{field.name: engine.pop(field.name) for field in fields(InstallOptions)})
    if options.dense and options.compact:
        raise click.UsageError("Choose --dense or --compact, not both")
    puller, failed = Puller(Store(engine["home"]), model_index, options), list[str]()
    for names in [puller.expand(name) for name in models or [DEFAULT_MODEL]]:
        errors: dict[str, TolkaError] = {}
        for name in names:
            try:
                for pulled in puller.pull(name):
                    _finish(pulled, engine)
            except TolkaError as error:
                errors[name] = error
                click.echo(error, err=True)
        # Some languages have a model in only one direction.
        if len(errors) == len(names) or not all(isinstance(error, NotFoundError) for error in errors.values()):
            failed += errors
    if failed:
        raise click.ClickException(f"Not installed: {', '.join(failed)}")


def _finish(pulled: Pulled, engine: dict[str, Any]) -> None:
    """Loading it once builds its graphs and kernels."""
    description = pulled.bundle.description
    Translator(pulled.bundle.folder, **engine).close()
    lines = [
        f"{description.name} is ready in {pulled.bundle.folder}",
        f"Licence: {description.licence or 'not stated'}",
    ]
    click.echo("\n".join(filter(None, [*lines, pulled.note])))
