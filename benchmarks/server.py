"""A server's time to restart, and the memory that it holds."""

import statistics
import subprocess
import time

import psutil

from tests.support.server import running_server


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
