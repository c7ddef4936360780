"""A real `tolka serve` on loopback."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx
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


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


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
