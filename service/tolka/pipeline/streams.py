"""Translate a stream of texts in order, in bounded memory."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from dataclasses import replace
from itertools import chain
from typing import Any

from tolka.pipeline.detection import SAMPLE, Detection
from tolka.pipeline.loop import Pending
from tolka.pipeline.passage import Passage, plain
from tolka.pipeline.request import Request, Translation

BLOCK_TEXTS = 2048
BLOCK_SIZE = 100_000  # As Passage counts it.
READ_SECONDS = 0.05  # That a block may take to fill, while other processes could use it.

Detect = Callable[[Sequence[str], str], list[Detection]]
Submit = Callable[[Sequence[Passage], Request], Pending[list[Translation]]]


def translate_stream(
    texts: Iterable[Passage],
    request: Request,
    detect: Detect,
    submit: Submit,
    processes: Callable[[], int],
    stop: Future[Any] | None,
) -> Iterator[tuple[Passage, Translation]]:
    """Yield each text with its translation. A text never waits for input that has not arrived.

    Texts go to the workers in blocks of whatever has been read. The next block is submitted
    while the last one drains, so the batches stay full. Two blocks a process are few enough never to be refused.
    Another thread ends the stream, with a CancelledError, by giving `stop` a result.
    """
    if request.detects:
        sample, texts = _opening(texts)
        request = replace(request, usual=detect([sample], request.target)[0].language)
    request, blocks = replace(request, accepted=True), _Blocks(texts)
    running: list[tuple[list[Passage], Pending[list[Translation]]]] = []
    try:
        while running or not blocks.ended:
            if block := blocks.take(None if not running else READ_SECONDS * (processes() > 1)):
                running.append((block, submit(block, request)))
            if len(running) >= (2 * processes() if block else 1):
                if stop and stop in wait([stop, running[0][1].future], return_when=FIRST_COMPLETED).done:
                    raise CancelledError
                yield from zip(running[0][0], running[0][1].result(), strict=True)
                del running[0]
        if blocks.error:
            raise blocks.error
    finally:
        blocks.close()
        for _, pending in running:
            pending.future.cancel()


def _opening(texts: Iterable[Passage]) -> tuple[str, Iterator[Passage]]:
    """A sample of the first texts, and all the texts again."""
    rest, first, sample = iter(texts), list[Passage](), ""
    while len(sample) < SAMPLE and len(first) < BLOCK_TEXTS and (text := next(rest, None)):
        first.append(text)
        sample += plain(text.items).strip() + " "
    return sample, chain(first, rest)


class _Blocks:
    """Reads ahead on a thread of its own, by one block at most."""

    def __init__(self, texts: Iterable[Passage]) -> None:
        self._block: list[Passage] = []
        self._size = 0
        self._reading = True
        self._changed = threading.Condition()
        self.error: Exception | None = None
        threading.Thread(target=self._read, args=(texts,), daemon=True).start()

    @property
    def ended(self) -> bool:
        return not self._reading and not self._block

    def take(self, seconds: float | None) -> list[Passage]:
        """What has been read, after waiting so long for a whole block. None waits for any text."""
        with self._changed:
            self._changed.wait_for(
                lambda: not self._reading or (self._block if seconds is None else not self._has_room()), seconds
            )
            block, self._block, self._size = self._block, [], 0
            self._changed.notify_all()
            return block

    def close(self) -> None:
        with self._changed:
            self._reading = False
            self._changed.notify_all()

    def _read(self, texts: Iterable[Passage]) -> None:
        try:
            for text in texts:
                with self._changed:
                    self._changed.wait_for(lambda: self._has_room() or not self._reading)
                    if not self._reading:
                        return
                    self._block.append(text)
                    self._size += text.size
                    self._changed.notify_all()
        except Exception as error:
            self.error = error
        finally:
            self.close()

    def _has_room(self) -> bool:
        return len(self._block) < BLOCK_TEXTS and self._size < BLOCK_SIZE
