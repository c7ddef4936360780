"""The glossaries that clients store, in an SQLite file that replicas may share."""

import sqlite3
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import reduce
from pathlib import Path

from cachetools import LRUCache

from tolka.api.errors import ApiError
from tolka.errors import InputError, OverloadedError
from tolka.languages.cldr import base_of
from tolka.pipeline.glossary import MAX_TERMS, Glossary
from tolka_models.errors import TolkaError
from tolka_models.files import digest
from tolka_models.languages import is_language, language_name

FORMAT_VERSION = 1
APPLICATION_ID = 0x546F6C6B  # "Tolk"
MAX_GLOSSARIES, MAX_DICTIONARIES, MAX_BYTES = 1000, 10_000, 100_000_000  # For each owner.
MAX_FILE_BYTES = 2_000_000_000
QUOTA_EXCEEDED = 456
PATIENCE = 10  # Seconds to wait for another writer.

_SCHEMA = (
    """CREATE TABLE glossaries (
        id TEXT PRIMARY KEY, owner TEXT NOT NULL, name TEXT NOT NULL, created TEXT NOT NULL)""",
    "CREATE INDEX by_owner ON glossaries (owner)",
    """CREATE TABLE dictionaries (
        glossary TEXT NOT NULL REFERENCES glossaries ON DELETE CASCADE, source TEXT NOT NULL, target TEXT NOT NULL,
        count INTEGER NOT NULL, bytes INTEGER NOT NULL, digest TEXT NOT NULL, entries TEXT NOT NULL,
        PRIMARY KEY (glossary, source, target))""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)

Pair = tuple[str, str]
Dictionaries = Mapping[Pair, Mapping[str, str]]


@dataclass(frozen=True)
class StoredGlossary:
    id: str
    name: str
    created: str
    counts: dict[Pair, int]  # Of each dictionary's terms.


def pair_of(source: str, target: str) -> Pair:
    """A dictionary serves every variant of its languages."""
    if unknown := [code for code in (source, target) if not is_language(code)]:
        raise InputError(f"{unknown[0]!r} is not a language's code")
    return base_of(source), base_of(target)


class GlossaryStore:
    """Each call is one transaction, and sees only its `owner`'s glossaries. The file is made on the first change."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._lock = path, threading.Lock()
        self._compiled = LRUCache[str, tuple[Glossary, int]](MAX_TERMS, lambda entry: entry[1])
        with self._transaction():  # A file that cannot be read stops the server from starting.
            pass

    def create(self, owner: str, name: str, dictionaries: Dictionaries) -> StoredGlossary:
        id, now = str(uuid.uuid4()), datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        with self._transaction(writes=True) as database:
            database.execute("INSERT INTO glossaries VALUES (?, ?, ?, ?)", (id, owner, name, now))
            _put(database, owner, id, dictionaries)
            return _one(database, owner, id)

    def update(self, owner: str, id: str, name: str | None, dictionaries: Dictionaries, merges: bool) -> StoredGlossary:
        """If it `merges`, a dictionary keeps the terms that are not given."""
        with self._transaction(writes=True) as database:
            old = _one(database, owner, id)
            database.execute("UPDATE glossaries SET name = ? WHERE id = ?", (name or old.name, id))
            kept = {
                pair: _terms(_entries(database, id, pair)) for pair in dictionaries if merges and pair in old.counts
            }
            _put(database, owner, id, {pair: {**kept.get(pair, {}), **own} for pair, own in dictionaries.items()})
            return _one(database, owner, id)

    def delete(self, owner: str, id: str, pair: Pair | None = None) -> None:
        """A glossary, or one of its dictionaries."""
        with self._transaction(writes=True) as database:
            _one(database, owner, id, pair)
            if pair:
                database.execute("DELETE FROM dictionaries WHERE (glossary, source, target) = (?, ?, ?)", (id, *pair))
            else:
                database.execute("DELETE FROM glossaries WHERE id = ?", (id,))

    def all(self, owner: str) -> list[StoredGlossary]:
        with self._transaction() as database:
            return _all(database, owner)

    def get(self, owner: str, id: str) -> StoredGlossary:
        with self._transaction() as database:
            return _one(database, owner, id)

    def entries(self, owner: str, id: str, pair: Pair) -> str:
        """Lines of a term, a tab and its translation."""
        with self._transaction() as database:
            _one(database, owner, id, pair)
            return _entries(database, id, pair)

    def compiled(
        self, owner: str, ids: Sequence[str], source: str, target: str, skips: bool = False
    ) -> Glossary | None:
        """Their dictionaries for a pair, the first to have a term winning. With `skips`, one may lack the pair."""
        pair = pair_of(source, target)
        ids = [id for id in ids if not skips or pair in self.get(owner, id).counts]
        return reduce(Glossary.over, [self._compiled_one(owner, id, pair) for id in ids]) if ids else None

    def _compiled_one(self, owner: str, id: str, pair: Pair) -> Glossary:
        with self._transaction() as database:
            _one(database, owner, id, pair)
            with self._lock:
                if known := self._compiled.get(_entries(database, id, pair, "digest")):
                    return known[0]
            entries = _entries(database, id, pair)
        glossary = Glossary(terms := _terms(entries))
        with self._lock:
            self._compiled[digest(entries)] = glossary, len(terms)
        return glossary

    @contextmanager
    def _transaction(self, writes: bool = False) -> Iterator[sqlite3.Connection]:
        if writes and not self._path:
            raise InputError("This server stores no glossaries; start it with --glossary-store FILE")
        try:
            if self._path and writes and not self._path.exists():
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._path.touch(0o600)
            # Until there is something in the file, reading it is like reading an empty database.
            path = self._path if self._path and self._path.exists() and (writes or self._path.stat().st_size) else ""
            with closing(sqlite3.connect(path or ":memory:", timeout=PATIENCE, isolation_level=None)) as database:
                database.execute("PRAGMA foreign_keys = ON")
                database.execute("PRAGMA secure_delete = ON")
                database.execute(f"PRAGMA max_page_count = {MAX_FILE_BYTES // 4096}")
                database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                self._check_format(database)
                yield database
                database.execute("COMMIT")
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise OverloadedError("The glossary store is busy; try again shortly") from None
            cause = error.strerror if isinstance(error, OSError) else error
            raise TolkaError(f"Cannot use the glossary store (--glossary-store): {cause}") from None

    def _check_format(self, database: sqlite3.Connection) -> None:
        ((application, version, tables),) = database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        )
        if not tables:
            for statement in _SCHEMA:
                database.execute(statement)
        elif application != APPLICATION_ID:
            raise sqlite3.DatabaseError("it is another program's database")
        elif version > FORMAT_VERSION:
            raise sqlite3.DatabaseError(f"it has format {version}, and needs a later release of Tolka")


def _all(database: sqlite3.Connection, owner: str, id: str | None = None) -> list[StoredGlossary]:
    found: dict[str, StoredGlossary] = {}
    for own, name, created, source, target, count in database.execute(
        "SELECT id, name, created, source, target, count FROM glossaries LEFT JOIN dictionaries ON glossary = id "
        f"WHERE owner = :owner {'' if id is None else 'AND id = :id'} ORDER BY glossaries.rowid, source, target",
        {"owner": owner, "id": id},
    ):
        glossary = found.setdefault(own, StoredGlossary(own, name, created, {}))
        glossary.counts.update({(source, target): count} if source else {})
    return list(found.values())


def _one(database: sqlite3.Connection, owner: str, id: str, pair: Pair | None = None) -> StoredGlossary:
    """It must be there, and have `pair`."""
    if not (found := _all(database, owner, id)):
        raise ApiError(404, "There is no such glossary for this key")
    if pair and pair not in found[0].counts:
        raise ApiError(404, f"The glossary has no terms from {' into '.join(map(language_name, pair))}")
    return found[0]


def _entries(database: sqlite3.Connection, id: str, pair: Pair, column: str = "entries") -> str:
    query = f"SELECT {column} FROM dictionaries WHERE (glossary, source, target) = (?, ?, ?)"
    return str(database.execute(query, (id, *pair)).fetchone()[0])


def _terms(entries: str) -> dict[str, str]:
    return dict(line.partition("\t")[::2] for line in entries.split("\n"))


def _put(database: sqlite3.Connection, owner: str, id: str, dictionaries: Dictionaries) -> None:
    for pair, terms in dictionaries.items():
        if len(terms) > MAX_TERMS:
            raise InputError(f"A dictionary may have at most {MAX_TERMS} terms")
        entries = "\n".join(map("\t".join, terms.items()))
        row = (id, *pair, len(terms), len(entries.encode()), digest(entries), entries)
        database.execute("REPLACE INTO dictionaries VALUES (?, ?, ?, ?, ?, ?, ?)", row)
    used = database.execute(
        "SELECT count(DISTINCT id), count(glossary), total(bytes) "
        "FROM glossaries LEFT JOIN dictionaries ON glossary = id WHERE owner = ?",
        (owner,),
    ).fetchone()
    limits = {"glossaries": MAX_GLOSSARIES, "dictionaries": MAX_DICTIONARIES, "bytes of terms": MAX_BYTES}
    for count, (what, limit) in zip(used, limits.items(), strict=True):
        if count > limit:
            raise ApiError(QUOTA_EXCEEDED, f"A key may store {limit} {what}; delete a glossary first")
