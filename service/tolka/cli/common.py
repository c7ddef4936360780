"""What the `tolka` and `tolka-train` command lines share."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import click

from tolka.registry.builder import log_to_stderr
from tolka_models.errors import TolkaError


class Command(click.Command):
    """Refuses an option that is given twice, of which click would drop the first."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for option, count in Counter(self.make_parser(ctx).parse_args([*args])[2]).items():
            if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                raise click.UsageError(f"{option.opts[-1]} is given {count} times, but takes only one value", ctx)
        return super().parse_args(ctx, args)


class Commands(click.Group):
    """Shows progress on stderr, and turns failures with a known cause into a message and exit status 1."""

    command_class = Command

    def invoke(self, ctx: click.Context) -> Any:
        log_to_stderr()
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


def printable(text: str) -> str:
    """On one line, and without what a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)
