"""`tolka serve`."""

import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from tolka.api.settings import MAX_QUEUE, SENTENCE_CACHE, ServerSettings
from tolka.cli.common import Command, setting
from tolka.cli.options import (
    POSITIVE,
    engine_settings,
    index_setting,
    memory_setting,
    model_setting,
    read_glossaries,
    repair_setting,
)
from tolka.registry.settings import MODEL_MEMORY
from tolka.translator import Translator

SWITCH_SECONDS = 0.0005  # A decoder step takes the GIL dozens of times, and must not wait long for a request's parsing.


@click.command(cls=Command)
@setting("--host", default="127.0.0.1")
@setting("--port", type=click.IntRange(0, 65535), default=8000)
@setting("--languages", multiple=True, help="Such as de,es, to install first; or all, to install each on first use.")
@index_setting
@model_setting
@setting("--glossary", multiple=True, type=click.Path(), help="PAIR=FILE, such as en-de=terms.tsv. May repeat.")
@memory_setting
@repair_setting
@engine_settings
@setting("--model-memory", type=POSITIVE, default=MODEL_MEMORY, help="MB for the models in memory.")
@setting("--sentence-cache", type=click.IntRange(0), default=SENTENCE_CACHE, help="MB of recent results, a model.")
@setting("--max-body-bytes", type=POSITIVE, default=ServerSettings.max_body_bytes, help="The largest request.")
@setting("--max-file-bytes", type=POSITIVE, default=ServerSettings.max_file_bytes, help="The largest upload.")
@setting("--max-marks", type=POSITIVE, default=ServerSettings.max_marks, help="The most tags and lines in a document.")
@setting("--max-texts", type=POSITIVE, default=ServerSettings.max_texts, help="The most texts in a request.")
@setting("--max-requests", type=POSITIVE, default=ServerSettings.max_requests, help="The most requests in progress.")
@setting("--max-queue", type=POSITIVE, default=MAX_QUEUE, help="The most sentences in a request, and in a lane.")
@setting("--api-keys", type=click.Path(dir_okay=False, path_type=Path), help="A file of keys, which are then needed.")
@setting("--rate-limit", help="Texts of 250 characters for each key, or else each address, such as 600/minute.")
@setting("--rate-storage", default=ServerSettings.rate_storage, help="Or redis://HOST, which replicas can share.")
@setting("--cors-origin", multiple=True, help="An origin whose pages may call this server. May repeat.")
@setting("--allowed-host", multiple=True, help="A name that the server answers to besides localhost. May repeat.")
@setting("--downloads", type=click.Path(file_okay=False, path_type=Path), help="A folder for translated files.")
@setting("--glossary-store", help="An SQLite file for DeepL's glossaries, or none.  [default: see docs/server.md]")
@setting("--root-path", default="", help="The prefix that a proxy takes off the path.")
def serve(host: str, port: int, root_path: str, glossary: tuple[str, ...], **options: Any) -> None:
    """Serve translations over HTTP."""
    from tolka.api.access import read_keys  # The other commands start faster without the web stack.
    from tolka.api.app import create_app
    from tolka.api.origins import is_loopback
    from tolka.api.process import run_server

    if "" in (glossaries := read_glossaries(glossary)):
        raise click.UsageError("Give each glossary's language pair, as in --glossary en-de=FILE")
    options["api_keys"] = read_keys(options["api_keys"]) if options["api_keys"] else {}
    if not options["api_keys"] and is_loopback(host):
        options["allowed_host"] = (*options["allowed_host"], host)
    options["glossary_store"] = _glossary_store(options["glossary_store"], options["home"])
    settings = ServerSettings(**{field.name: options.pop(field.name) for field in fields(ServerSettings)})
    sys.setswitchinterval(SWITCH_SECONDS)
    with Translator(**options, glossaries=glossaries, serving=True) as translator:
        run_server(create_app(translator, settings), host, port, root_path)


def _glossary_store(stated: str | None, home: str | None) -> Path | None:
    """Glossaries cannot be made again, so they are not kept with the models if those are in a cache."""
    if stated:
        return None if stated == "none" else Path(stated).expanduser()
    return Path(home or click.get_app_dir("tolka"), "glossaries.sqlite3").expanduser()
