"""Whether a server stays healthy, small and open to a second client while one client is greedy."""

import io
import random
import socket
import string
import subprocess
import tempfile
import threading
import time
import zipfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import click
import httpx

from benchmarks.engines import peak
from benchmarks.scaling import WORD
from tests.support.samples import many_sentences
from tests.support.server import Server, running_server
from tolka_models.store import Store

PAIR = {"source": "en", "target": "de"}
HEALTH_SECONDS, MEGABYTES = 1.0, 700

Call = Callable[[httpx.Client], object]


def asking(q: str | list[str], **fields: Any) -> Call:
    return lambda client: client.post("/translate", json=PAIR | {"q": q, "api_key": "greedy"} | fields).status_code


def uploading(name: str, text: str, key: str = "greedy", **pair: str) -> Call:
    data = io.BytesIO(text.encode())
    if name.endswith(".docx"):
        with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("word/document.xml", WORD.format(text))
    fields, files = PAIR | pair | {"api_key": key}, {"file": (name, data.getvalue())}
    return lambda client: client.post("/translate_file", data=fields, files=files).status_code


def unfinished(count: int, size: int) -> Call:
    def call(client: httpx.Client) -> str:
        head = "POST /translate_file HTTP/1.1\r\nHost: a\r\nContent-Type: multipart/form-data; boundary=b\r\n"
        head += (
            'Content-Length: 9000000\r\n\r\n--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
        )
        with ExitStack() as stack:
            for _ in range(count):
                stack.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port))).sendall(
                    head.encode() + b"a" * size
                )
            time.sleep(5)
        return "held"

    return call


def cases() -> dict[str, list[Call]]:
    """What the greedy client sends, all at once."""
    rng, prose = random.Random(0), many_sentences(20_000)
    letters = "".join(rng.choices(string.ascii_lowercase + " " * 8, k=240_000))
    return {
        "quotes": [asking("The house " + "' " * 490_000)],
        "flags": [asking("The house " + "🇩🇪" * 120_000)],
        "tags": [asking("<b></b>" * 140_000 + "The house", format="html")],
        "tiny-sentences": [asking("Go. " * 240_000)],
        "quotes-docx": [uploading("a.docx", "<w:p><w:r><w:t>The house " + "' " * 150_000 + "</w:t></w:r></w:p>")],
        "empty-paragraphs": [uploading("a.docx", "<w:p/>" * 333_333)],
        "most-paragraphs": [uploading("a.docx", "<w:p/>" * 3_300_000)],
        "letters": [asking(letters, alternatives=15)],
        "large-requests": [asking(prose[:5500])] * 30 + [uploading("a.txt", "\n".join(prose[-100:]), "modest")],
        "large-files": [uploading("a.txt", "\n".join(prose * 3))] * 3,
        "large-html": [uploading("a.html", "".join(f"<p>{text}</p>" for text in prose * 3))] * 3,
        "html-tags": [uploading("a.html", "<p>" * 349_000)],
        "markdown-blocks": [uploading("a.md", "- a\n" * 69_000)],
        "blank-lines": [uploading("a.srt", "00:01 --> 00:02\nHi" + "\n" * 349_000)],
        "docx-runs": [uploading("a.docx", "<w:p><w:r><w:t>Hi</w:t></w:r></w:p>" * 58_000)],
        "many-requests": [asking(text) for text in prose[:400]],
        "unfinished-uploads": [unfinished(52, 100)],
        "many-unfinished": [unfinished(900, 900_000)],
        "unloaded-model": [asking("Thank you.", model="tolka-fast-en-de")] * 40,
    }


def watch(server: Server, call: Call, done: threading.Event) -> tuple[float, set[object]]:
    """The slowest of some calls, and what they gave."""
    slowest, results = 0.0, set()
    while not results or not done.wait(0.05):
        start = time.perf_counter()
        results.add(call(server.client))
        slowest = max(slowest, time.perf_counter() - start)
    return slowest, results


def measure(name: str, calls: list[Call], server: Server, seconds: float) -> bool:
    def greedily(call: Call) -> object:
        with suppress(httpx.TimeoutException):
            return call(client)
        return "left"

    watched = [
        lambda client: client.get("/health").status_code,
        lambda client: asking(f"We sold {random.randrange(10**6)} houses.", api_key="modest", target="fr")(client),
        uploading("a.txt", "Thank you.", "modest", target="fr"),
    ]
    limits, done = httpx.Limits(max_connections=None), threading.Event()
    with (
        httpx.Client(base_url=server.url, timeout=seconds, limits=limits) as client,
        ThreadPoolExecutor(len(calls) + 3) as threads,
    ):
        watchers, start = [threads.submit(watch, server, call, done) for call in watched], time.perf_counter()
        replies = Counter(threads.map(greedily, calls))
        took = time.perf_counter() - start
        done.set()
        slowest, statuses = zip(*(watcher.result() for watcher in watchers), strict=True)
    memory, served = peak(server.process.pid), all(each == {200} for each in statuses)
    figures = [", ".join(f"{count} × {reply}" for reply, count in replies.items()), f"{took:.1f}"]
    figures += [*(f"{each:.2f}" for each in slowest), "all" if served else str(statuses), f"{memory:.0f}"]
    print(f"| {name} | {' | '.join(figures)} |", flush=True)
    return served and slowest[0] < HEALTH_SECONDS and memory < MEGABYTES


@click.command()
@click.argument("names", nargs=-1)
@click.option("--seconds", default=15.0, help="After which the greedy client leaves.")
def main(names: tuple[str, ...], seconds: float) -> None:
    """Print the cases NAMES, or all, as a Markdown table. Each has a new server. Exit with 1 if a limit is passed."""
    print("| Case | Greedy replies | s | /health, s | Text, s | File, s | Served | Peak MB |\n|---|---|" + "---:|" * 6)
    with tempfile.TemporaryDirectory() as home:
        (keys := Path(home, "keys")).write_text("greedy\nmodest\n")
        for model in ("t5-small-pvq", "tolka-fast-en-de"):
            Store(home).install(Store(home).open(model))
        passed = []
        for name, calls in cases().items():
            if name in names or not names:
                models = () if name == "unloaded-model" else ("--model", "t5-small-pvq")
                with running_server(
                    "--home", home, "--api-keys", str(keys), *models, stderr=subprocess.DEVNULL
                ) as server:
                    asking("Good morning.", target="fr")(server.client)
                    passed.append(measure(name, calls, server, seconds))
                    server.process.kill()
    raise SystemExit(not all(passed))


if __name__ == "__main__":
    main()
