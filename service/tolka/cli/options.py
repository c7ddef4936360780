"""Options that several commands take."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_args

import click

from tolka.cli.common import setting
from tolka.documents.formats import FORMATS
from tolka.engine.devices import DEVICES
from tolka.pipeline.glossary_files import read_terms
from tolka.registry.settings import BATCH_ROWS, CACHE_TOKENS
from tolka_models.graph.plan import Precision
from tolka_models.spec import MAX_BEAM

POSITIVE = click.IntRange(min=1)

home_setting = setting("--home", type=click.Path(file_okay=False), help="The model store.  [default: ~/.cache/tolka]")
index_setting = setting("--model-index", metavar="URL", help="Of Firefox's models.  [default: Mozilla's]")
source_setting = setting("--from", "source", required=True, help="The source language's code.")
target_setting = setting("--to", "target", required=True, help="The target language's code.")
beam_setting = setting("--beam", type=click.IntRange(1, MAX_BEAM), help="[default: the model's]")
encoding_setting = setting("--encoding", help="Of a file that states none.  [default: UTF-8]")
format_setting = setting("--format", type=click.Choice(FORMATS), help="[default: by FILE's extension, or else text]")
repair_setting = setting(
    "--repair", type=bool, default=True, help="Translate a faulty sentence again; if false, only warn."
)
glossary_setting = setting(
    "--glossary", multiple=True, type=click.Path(), help="[PAIR=]FILE of term<TAB>translation lines. May repeat."
)
memory_setting = setting(
    "--memory", multiple=True, type=click.Path(), help="[PAIR=]FILE of approved translations. May repeat."
)
model_setting = setting(
    "--model",
    multiple=True,
    type=click.Path(),
    help="A built-in name, a pair such as de-en, a folder or a hub name. May repeat.  [default: all installed]",
)


def engine_settings(command: Callable[..., None]) -> Any:
    """The options that are passed on to Translator."""
    for option in (
        setting("--cache-tokens", type=POSITIVE, default=CACHE_TOKENS, help="Cached positions a lane and worker."),
        setting("--batch-rows", type=POSITIVE, default=BATCH_ROWS, help="Decoder rows a lane and worker."),
        setting("--processes", type=POSITIVE, help="Which the workers are shared among.  [default: as suits them]"),
        setting("--workers", type=POSITIVE, help="Decoding threads.  [default: one a core, or one on a GPU]"),
        setting("--precision", type=click.Choice(get_args(Precision)), help="[default: int8; float32 on a GPU]"),
        setting("--device", type=click.Choice(DEVICES), default="auto"),
        home_setting,
    ):
        command = option(command)
    return command


def read_glossaries(settings: Sequence[str]) -> dict[str, dict[str, str]]:
    """Terms by the language pair before a file's `=`. Those with none are under the empty name."""
    glossaries: dict[str, dict[str, str]] = {}
    for value in settings:
        stated = re.fullmatch(r"([A-Za-z]+(?:[-_][A-Za-z0-9]+)+)=(.+)", value)
        pair, path = stated.groups() if stated else ("", value)
        glossaries.setdefault(pair.lower(), {}).update(read_terms(Path(path)))
    return glossaries
