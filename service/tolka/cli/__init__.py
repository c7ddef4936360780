"""The `tolka` command."""

import click

from tolka.cli import check, models, pull, remove, serve, sync, translate
from tolka.cli.common import Commands


@click.group(
    cls=Commands,
    commands=[serve.serve, translate.translate, sync.sync, check.check, pull.pull, remove.remove, models.models],
)
@click.version_option(package_name="tolka")
def main() -> None:
    """Fast self-hosted machine translation."""
