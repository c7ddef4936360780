"""`tolka translate` on a local Ray instance, beside one process on the same cores. Both times include starting."""

import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import click


@click.command()
@click.argument("english", type=click.Path(exists=True, path_type=Path))
@click.option("--lines", default=20_000, help="The file's lines are repeated until they are so many.")
@click.option("--beam", default=2)
def main(english: Path, lines: int, beam: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.txt").write_bytes(b"".join(islice(cycle(english.read_bytes().splitlines(True)), lines)))
        command = [
            sys.executable,
            "-m",
            "tolka",
            "translate",
            "--from",
            "en",
            "--to",
            "de",
            "--beam",
            str(beam),
            "in.txt",
        ]
        speeds = {}
        for name, options in {"alone": [], "ray": ["--ray", "local"]}.items():
            start = time.perf_counter()
            subprocess.run([*command, "-o", name, *options], cwd=folder, check=True, capture_output=True)
            speeds[name] = lines / (time.perf_counter() - start)
        same = Path(folder, "alone").read_bytes() == Path(folder, "ray").read_bytes()
    print(f"Alone {speeds['alone']:.1f} lines/s, on Ray {speeds['ray']:.1f} ({speeds['ray'] / speeds['alone']:.0%})")
    print("The outputs are", "the same" if same else "different")


if __name__ == "__main__":
    main()
