"""The memories that a translator has been given, by language pair."""

import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tolka.documents.document import is_same_language
from tolka.documents.memories import Entries, read_memory, reversed_pairs
from tolka.errors import InputError
from tolka.pipeline.detection import Detection
from tolka.pipeline.memory import Memory
from tolka.registry.builder import PathName
from tolka_models.languages import parse_pair, standard_code

SAMPLE = 200  # Entries that tell a language.
LARGE = 20_000_000  # Bytes.

log = logging.getLogger("tolka")


class Memories:
    """Each of `files` is a path, or PAIR=PATH. Later ones win."""

    def __init__(self, files: Sequence[PathName], detect: Callable[[Sequence[str]], list[Detection]]) -> None:
        self._entries = [each for file in files for each in _read(os.fspath(file), detect)]
        self._memories: dict[tuple[int, ...], Memory] = {}
        self._lock = threading.Lock()

    def has(self, source: str, target: str) -> bool:
        return any(self._serving(source, target))

    def of(self, source: str, target: str) -> Memory:
        """The first call for a pair builds its index."""
        key = tuple(self._serving(source, target))
        with self._lock:
            if key not in self._memories:
                pairs = (pair for number in key for pair in self._pairs(number))
                self._memories[key] = Memory(pairs, (standard_code(source), standard_code(target)))
            return self._memories[key]

    def _serving(self, source: str, target: str) -> Iterator[int]:
        """Numbers from 1, negative for entries that are to be read backward."""
        for number, each in enumerate(self._entries, 1):
            if is_same_language(each.source, source) and is_same_language(each.target, target):
                yield number
            elif each.reversible and is_same_language(each.target, source) and is_same_language(each.source, target):
                yield -number

    def _pairs(self, number: int) -> Iterable[tuple[str, str]]:
        pairs = self._entries[abs(number) - 1].pairs
        return pairs if number > 0 else reversed_pairs(pairs)


def _read(name: str, detect: Callable[[Sequence[str]], list[Detection]]) -> Iterator[Entries]:
    """A language that neither the file nor its user states is told from its texts."""
    stated, path = _stated(name)
    if not path.is_file():
        raise InputError(f"There is no memory {path}")
    found = [each for each in read_memory(path) if each.pairs]
    if not found:
        log.warning("Warning: the memory %s has no approved translation", path)
    for each in found:
        source, target = (
            own or (stated[side] if stated else detect([pair[side] for pair in each.pairs[:SAMPLE]])[0].language)
            for side, own in enumerate((each.source, each.target))
        )
        if not each.target and not stated:
            log.info("The memory %s seems to be from %s into %s", path, source, target)
        yield replace(each, source=source, target=target)


def are_large(files: Sequence[PathName]) -> bool:
    """Whether they are too large for each process to have a copy."""
    paths = [_stated(os.fspath(file))[1] for file in files]
    return sum(path.stat().st_size for path in paths if path.is_file()) > LARGE


def with_pair(files: Sequence[str], source: str | None, targets: Sequence[str | None]) -> list[str]:
    """For a command with one pair, which is then that of any file that does not state its own."""
    pair = f"{source}-{targets[0]}"
    is_known = len(targets) == 1 and source and targets[0] and parse_pair(pair)
    return [f"{pair}={name}" if is_known and not _stated(name)[0] else name for name in files]


def _stated(name: str) -> tuple[tuple[str, str] | None, Path]:
    prefix, _, rest = name.partition("=")
    pair = parse_pair(prefix) if rest else None
    return pair, Path(rest if pair else name)
