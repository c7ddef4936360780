"""Each engine through each interface, in a process of its own so that its memory can be told."""

import json
import multiprocessing
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple


class Order(NamedTuple):
    texts: Sequence[str]
    target: str
    prefix: str  # For the peer.
    beam: int
    source: str = "en"


class Result(NamedTuple):
    texts: list[str]
    seconds: float
    peak: float  # MB of resident memory, so far.


Engine = Callable[[Order], Result]


def peak(process: int | str = "self") -> float:
    return int(Path(f"/proc/{process}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def _timed(work: Callable[[], list[str]], process: int | str = "self") -> Result:
    start = time.perf_counter()
    return Result(work(), time.perf_counter() - start, peak(process))


@cache
def _peer(folder: str, device: str) -> Any:
    from benchmarks.peer import Peer

    return Peer(folder, device)


@cache
def _translator(model: str, device: str) -> Any:
    from tolka import Translator

    return Translator(model, device=device, precision="float16" if device == "cuda" else None)


def as_peer(folder: str, device: str, order: Order) -> Result:
    return _timed(lambda: _peer(folder, device).translate(order.texts, order.prefix, order.beam))


def as_list(model: str, device: str, order: Order) -> Result:
    translate = _translator(model, device).translate
    return _timed(lambda: [result.text for result in translate(order.texts, order.source, order.target, order.beam)])


def as_file(model: str, device: str, extension: str, order: Order) -> Result:
    from benchmarks.documents import translations, written

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"text.{extension}")
        path.write_bytes(written(extension, order.texts))
        result = _timed(
            lambda: _translator(model, device).translate_file(path, path, order.source, order.target, order.beam)
        )
        return result._replace(texts=translations(extension, path.read_bytes()))


@contextmanager
def in_process(function: Callable[..., Result], *arguments: str) -> Iterator[Engine]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield lambda order: process.submit(function, *arguments, order).result()


@contextmanager
def by_command(command: Callable[[Order], list[str]]) -> Iterator[Engine]:
    """Each call pays for starting Python and loading the model."""

    def run(order: Order) -> Result:
        start, memory, pipe = time.perf_counter(), 0.0, subprocess.PIPE
        process = subprocess.Popen([sys.executable, *command(order)], stdin=pipe, stdout=pipe, stderr=pipe, text=True)
        with ThreadPoolExecutor() as threads:
            reply = threads.submit(process.communicate, "\n".join(order.texts))
            while not reply.done():
                with suppress(OSError, IndexError):  # It has just ended.
                    memory = peak(process.pid)
                with suppress(TimeoutError):
                    reply.result(0.05)
        if process.returncode:
            raise RuntimeError(reply.result()[1])
        return Result(reply.result()[0].split("\n"), time.perf_counter() - start, memory)

    yield run


@contextmanager
def by_http(model: str, device: str, clients: int = 0, repair: bool = True) -> Iterator[Engine]:
    """All texts in one request, or one in each from so many clients. These share the server's cores."""
    from tests.support.server import running_server

    options = ["--model", model, "--device", device, "--sentence-cache", "0", "--repair", str(repair)]
    with running_server(*options, stderr=subprocess.DEVNULL) as server:

        def run(order: Order) -> Result:
            own = threading.local()

            def ask(q: str | Sequence[str]) -> Any:
                own.line = getattr(own, "line", None) or HTTPConnection("127.0.0.1", server.client.base_url.port, 600)
                body = {"q": q, "source": order.source, "target": order.target, "beam": order.beam}
                own.line.request("POST", "/translate", json.dumps(body).encode(), {"Content-Type": "application/json"})
                return json.load(own.line.getresponse())["translatedText"]

            with ThreadPoolExecutor(clients or 1) as threads:
                return _timed(
                    lambda: [*threads.map(ask, order.texts)] if clients else ask(order.texts), server.process.pid
                )

        yield run
