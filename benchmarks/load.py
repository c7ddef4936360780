"""A server with default limits and no sentence cache, on loopback: fairness, overload and a soak."""

import asyncio
import json
import random
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import click
import psutil

from benchmarks.engines import peak
from tests.support.server import Server, running_server
from tolka.api.process import allow_many_connections
from tolka_models.tokenizer import Pair
from tolka_train.corpus import find_corpora


class Reply(NamedTuple):
    status: int
    head: str
    body: Any
    seconds: float


async def ask(server: Server, route: str, **fields: object) -> Reply:
    """On a connection of its own. It is written by hand, to leave the cores to the server."""
    start, body = time.perf_counter(), json.dumps({"source": "en", "target": "de"} | fields).encode() if fields else b""
    async with asyncio.timeout(120):
        reader, writer = await asyncio.open_connection("127.0.0.1", server.client.base_url.port)
        head = f"{'POST' if fields else 'GET'} {route} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
        writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        head, _, text = (await reader.read()).decode().partition("\r\n\r\n")
    writer.close()
    return Reply(int(head.split()[1]), head.lower(), json.loads(text), time.perf_counter() - start)


async def fairness(server: Server, texts: Sequence[str]) -> None:
    rng, bulk = random.Random(0), asyncio.create_task(ask(server, "/translate", q=texts[:1000]))

    async def meanwhile(route: str, fields: Any) -> str:
        replies = []
        while not bulk.done():
            replies.append(await ask(server, route, **fields()))
            await asyncio.sleep(0.05)
        assert {reply.status for reply in (*replies, bulk.result())} == {200}
        times = [1000 * reply.seconds for reply in replies]
        return f"{route}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms, of {len(times)}"

    lines = await asyncio.gather(meanwhile("/translate", lambda: {"q": rng.choice(texts)}), meanwhile("/health", dict))
    print(f"While 1,000 sentences took {bulk.result().seconds:.1f} s:", *lines, sep="\n  ")


async def overload(server: Server, texts: Sequence[str], seconds: float = 10) -> None:
    texts = texts[:500]
    whole = await ask(server, "/translate", q=texts)
    rate, start, asked = 10 * len(texts) / whole.seconds, time.perf_counter(), []
    for number in range(int(rate * seconds)):
        await asyncio.sleep(start + number / rate - time.perf_counter())
        asked.append(asyncio.create_task(ask(server, "/translate", q=texts[number % len(texts)])))
    sending, kinds = time.perf_counter() - start, Counter[str]()
    for number, reply in enumerate(await asyncio.gather(*asked, return_exceptions=True)):
        if isinstance(reply, BaseException):
            kinds[type(reply).__name__] += 1
        elif reply.status == 503 and "retry-after" in reply.head and reply.body["error"]:
            kinds["refused with Retry-After"] += 1
        else:
            right = reply.body.get("translatedText") == whole.body["translatedText"][number % len(texts)]
            kinds["right" if right else "wrong"] += 1
    print(f"{len(asked)} requests in {sending:.1f} s, where capacity is {rate / 10:.0f} a second: {dict(kinds)}")


async def soak(server: Server, texts: Sequence[str], seconds: float = 600) -> None:
    """Eight clients send 1 to 100 lines, to each language, as text and HTML, with the source stated and detected."""
    rng, end, statuses, sizes = random.Random(0), time.monotonic() + seconds, Counter[int](), []

    async def client() -> None:
        while time.monotonic() < end:
            q = rng.sample(texts, rng.choice([1] * 12 + [2, 5, 8, 20, 100]))
            q = rng.choice([q, [" ".join(q)], [" ".join(text.split()[:3]) for text in q]])
            choices = {"source": ["en", "auto"], "target": ["de", "fr", "ro"], "format": ["text", "html"]}
            fields = {name: rng.choice(values) for name, values in choices.items()}
            statuses[(await ask(server, "/translate", q=q, **fields)).status] += 1

    clients = asyncio.gather(*(client() for _ in range(8)))
    while not clients.done():
        sizes.append(psutil.Process(server.process.pid).memory_info().rss / 1e6)
        await asyncio.sleep(1)
    await clients
    early, late = (
        statistics.mean(sizes[first:][: len(sizes) // 10]) for first in (len(sizes) // 10, -len(sizes) // 10)
    )
    print(f"Soak of {seconds:.0f} s, statuses {dict(statuses)}: {early:.0f} MB in its second tenth, ", end="")
    print(f"{late:.0f} MB in its last ({late / early - 1:+.1%}), at most {peak(server.process.pid):.0f} MB")


TRIALS = {trial.__name__: trial for trial in (fairness, overload, soak)}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(TRIALS)))
@click.option("--test", required=True, help="An English–German corpus's prefix.")
def main(names: Sequence[str], test: str) -> None:
    """Run the trials NAMES, or all, each on a new server."""
    (corpus,) = find_corpora([test], [Pair(source="en", target="de")])
    texts = [text for text, _ in corpus]
    for name in names or TRIALS:
        with running_server("--sentence-cache", "0", stderr=subprocess.DEVNULL) as server:
            allow_many_connections()
            asyncio.run(TRIALS[name](server, texts))


if __name__ == "__main__":
    main()
