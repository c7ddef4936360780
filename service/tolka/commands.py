"""What the `tolka` and `tolka-train` command lines share."""

import logging
from collections.abc import Callable
from typing import Any

import click

from tolka_models.errors import TolkaError


class Commands(click.Group):
    """Shows progress on stderr, and turns failures with a known cause into a message and exit status 1."""

    def invoke(self, ctx: click.Context) -> Any:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("tolka").setLevel(logging.INFO)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (TolkaError, OSError) as error:
            raise click.ClickException(str(error)) from error


def setting(flag: str, *aliases: str, **options: Any) -> Callable[[Any], Any]:
    """An option that can also be set as a variable: --batch-rows as TOLKA_BATCH_ROWS."""
    variable = "TOLKA_" + flag.removeprefix("--").upper().replace("-", "_")
    return click.option(flag, *aliases, envvar=variable, show_envvar=True, show_default=True, **options)
