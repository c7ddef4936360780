"""A real `tolka serve` on loopback. Run as a script, it measures a restart and the memory in use."""

import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    client: httpx.Client
    seconds_to_ready: float

    @property
    def url(self) -> str:
        return str(self.client.base_url)

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.client.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running_server(*options: str, port: int | None = None, **popen: Any) -> Iterator[Server]:
    """It has its models loaded when its port opens."""
    port = port or free_port()
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as client:
        start = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, "-m", "tolka", "serve", "--port", str(port), *options], **popen
        ) as process:
            try:
                while not is_listening(port):
                    if process.poll() is not None or time.perf_counter() - start > 600:
                        raise RuntimeError("The server did not start")
                    time.sleep(0.02)
                yield Server(process, client, time.perf_counter() - start)
            finally:
                process.terminate()


def main() -> None:
    with running_server(stderr=subprocess.DEVNULL):
        pass  # The first start may download, convert and compile.
    starts = []
    for _ in range(5):
        with running_server(stderr=subprocess.DEVNULL) as server:
            starts.append(server.seconds_to_ready)
    print(f"Ready after {statistics.median(starts):.2f} s (median of 5; slowest {max(starts):.2f} s)")
    with running_server("--sentence-cache", "0", stderr=subprocess.DEVNULL) as server:
        memory = psutil.Process(server.process.pid).memory_info
        print(f"Resident when idle: {memory().rss / 1e6:.0f} MB")
        sentence = (
            "The council said on Monday that {} of the new houses beside the river would be finished before winter."
        )
        texts = [sentence.format(number) for number in range(1000)]
        server.client.post("/translate", json={"q": texts, "source": "en", "target": "de"}).raise_for_status()
        time.sleep(3)
        print(f"Resident when idle after {len(texts)} sentences: {memory().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
