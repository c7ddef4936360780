"""Translate a stream of lines in order, in bounded memory."""

import threading
from collections.abc import Callable, Iterable, Iterator
from queue import Queue

from tolka.translation import Translation
from tolka.translator import Pending

BLOCK_LINES = 512


def translate_lines(lines: Iterable[str], submit: Callable[[list[str]], Pending]) -> Iterator[Translation]:
    """Yield each line's translation. A line never waits for input that has not arrived.

    Lines go to the workers in blocks of whatever has been read. The next block is submitted
    while the last one drains, so the batches stay full.
    """
    unread: Queue[str | Exception | None] = Queue(BLOCK_LINES)
    threading.Thread(target=_read, args=(lines, unread), daemon=True).start()
    running: Pending | None = None
    while True:
        if running and unread.empty():
            yield from running.result()
            running = None
        items = [unread.get(), *(unread.get() for _ in range(unread.qsize()))]
        block = submit([item for item in items if isinstance(item, str)])
        if running:
            yield from running.result()
        running = block
        if not isinstance(items[-1], str):
            yield from block.result()
            if items[-1] is not None:
                raise items[-1]
            return


def _read(lines: Iterable[str], unread: Queue[str | Exception | None]) -> None:
    try:
        for line in lines:
            unread.put(line)
    except Exception as error:
        unread.put(error)
    else:
        unread.put(None)
