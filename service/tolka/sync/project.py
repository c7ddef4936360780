"""A source file or folder, and where its translations go."""

import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tolka.documents.files import read_file, read_original
from tolka.documents.formats import ARCHIVES, FORMAT_OF, LOCALES, format_of
from tolka.documents.markdown.anchors import linked_anchors
from tolka.documents.options import FileOptions
from tolka.errors import InputError, naming
from tolka.sync import archives, keyed, prose
from tolka.sync.chunks import chunked
from tolka.sync.lock import Lock
from tolka.sync.records import Plan, Record, hashed, judged

LANGUAGE = "{lang}"


@dataclass(frozen=True)
class Job:
    """One translated file. `current` is what it held when it was planned."""

    source: Path
    path: Path
    language: str
    current: bytes | None
    plan: Plan


@dataclass(frozen=True)
class Project:
    """`pattern` is the path of a translation of `source`, with {lang} for its language."""

    source: Path
    pattern: str
    language: str
    targets: Sequence[str]
    options: FileOptions
    lock: Lock

    def check(self) -> None:
        if len(self.targets) > 1 and LANGUAGE not in self.pattern:
            raise InputError(f"For several languages, the output's name needs {LANGUAGE}")
        for root in map(self._root, self.targets):
            if _absolute(self.source).is_relative_to(root) or root.resolve() == self.source.resolve():
                raise InputError(f"The translation {root} would take the place of its source")
        if not self._files:
            raise InputError(f"{self.source} has no file")

    def jobs(self, language: str, accept: bool) -> Iterator[Job]:
        for file in self._files:
            path = self._root(language) / file.relative_to(self.source)
            current = path.read_bytes() if path.exists() else None
            yield Job(file, path, language, current, self._plan(file, path, language, current, accept))

    def orphans(self, language: str) -> Iterator[tuple[Path, bool]]:
        """Translations whose source file has gone, each with whether it is wholly as it was written."""
        root, files = self._root(language), set(self._files)
        for path in map(_absolute, self.lock.paths()) if self.source.is_dir() else ():
            if path.is_relative_to(root) and self.source / path.relative_to(root) not in files:
                yield path, not path.exists() or self._is_ours(path, language)

    def _plan(self, file: Path, path: Path, language: str, current: bytes | None, accept: bool) -> Plan:
        records, options = self.lock.of(path), replace(self.options, anchors=self._anchors)
        if not (format := self._format(file)):
            return _copying(file.read_bytes(), current, records[0] if records else None, accept)
        if format in (*LOCALES, "po", "xliff", *ARCHIVES):
            with file.open("rb") as stream, naming(file):
                original = read_original(stream, replace(options, format=format), self.language, language)
            with naming(f"{file} or {path}" if current else file):
                planner: Any = archives.plan if format in ARCHIVES else keyed.plan
                plan: Plan = planner(original, current, records or ([] if format in ARCHIVES else {}), accept)
                return plan
        source = chunked(read_file(io.BytesIO(file.read_bytes()), str(file), options, self.language, language))
        if not current or not current.strip():
            return prose.plan(source, None, [], accept)
        theirs = replace(
            options, format=options.format or (format if format != "text" else None), encoding=None, columns=()
        )
        found = chunked(read_file(io.BytesIO(current), str(path.with_suffix(file.suffix)), theirs, language, language))
        parts = (
            prose.adopted_parts(source, found) if records is None else prose.known_parts(records, found.decoded.text)
        )
        return prose.plan(source, found.decoded, parts, accept)

    def _is_ours(self, path: Path, language: str) -> bool:
        records, data = self.lock.of(path), path.read_bytes()
        format = self._format(path)
        if not format or format in ARCHIVES:
            return bool(records[0].is_ours(hashed(data)))
        if isinstance(records, dict):
            with naming(path):
                original = read_original(io.BytesIO(data), FileOptions(format), language, language)
                return keyed.is_ours(original, records)
        return prose.is_ours(records, data.decode(errors="replace"))

    def _format(self, file: Path) -> str | None:
        """None for a file in a folder that is only copied, such as an image."""
        if self.source.is_dir():
            return FORMAT_OF.get(file.suffix.lower())
        return self.options.format or format_of(str(file), self.options) or "text"

    def _root(self, language: str) -> Path:
        return _absolute(Path(self.pattern.replace(LANGUAGE, language)))

    @cached_property
    def _files(self) -> list[Path]:
        """Without hidden files, and without translations, which may lie within the source's folder."""
        if not self.source.is_dir():
            return [self.source]
        found, written = [], {_absolute(path) for path in (*self.lock.paths(), self.lock.path)}
        earlier = {self._root(name) for path in written for name in path.parts} & {
            up for path in written for up in path.parents
        }
        roots = {*map(self._root, self.targets), *earlier} - {_absolute(self.source)}
        for folder, folders, names in os.walk(self.source):
            folders[:] = [name for name in folders if name[0] != "." and _absolute(Path(folder, name)) not in roots]
            found += [Path(folder, name) for name in names if name[0] != "."]
        return sorted(path for path in found if _absolute(path) not in written and path.is_file())

    @cached_property
    def _anchors(self) -> frozenset[str]:
        pages = (file for file in self._files if self._format(file) in ("markdown", "mdx"))
        return frozenset(anchor for page in pages for anchor in linked_anchors(page.read_text("utf-8", "replace")))


def _copying(data: bytes, current: bytes | None, record: Record | None, accept: bool) -> Plan:
    if current is not None and (kept := judged(record, hashed(data), hashed(current), accept)):
        return Plan([], lambda _: (current, [kept]), ["the whole file"] * (kept.state == "stale"))
    return Plan([], lambda _: (data, [Record(hashed(data), hashed(data))]))


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))
