"""The results of recent searches."""

import threading

from cachetools import LRUCache

from tolka.engine.search import Hypothesis, Task


class ResultCache:
    """At most about `size` bytes. Sentences that differ only in protected text share an entry."""

    def __init__(self, size: int) -> None:
        self._entries: LRUCache[Task, tuple[list[Hypothesis], int]] = LRUCache(size, lambda entry: entry[1])
        self._lock = threading.Lock()
        self.hits = 0

    def get(self, task: Task) -> list[Hypothesis] | None:
        with self._lock:
            entry = self._entries.get(task)
            self.hits += entry is not None
        return entry and list(entry[0])

    def put(self, task: Task, hypotheses: list[Hypothesis]) -> None:
        tokens = len(task.source) + sum(len(each.tokens) for each in hypotheses)
        size = 1000 + 40 * tokens + sum(each.alignment.nbytes for each in hypotheses if each.alignment is not None)
        if size <= self._entries.maxsize:
            with self._lock:
                self._entries[task] = list(hypotheses), size
