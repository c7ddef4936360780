"""Run a training job, and print the most memory that it held in each tenth of its first stage."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import psutil
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


@click.command(help=__doc__, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, required=True)
def main(arguments: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as out:
        job = psutil.Popen([sys.executable, "-m", "tolka_train", "run", *arguments, "--out", out])
        samples = []
        while job.poll() is None:
            samples.append((time.time(), job.memory_info().rss / 1e6))
            time.sleep(0.05)
        if job.returncode:
            raise subprocess.CalledProcessError(job.returncode, job.args)
        steps = EventAccumulator(str(min(Path(out, "logs").iterdir()))).Reload().Scalars("loss")
    times, sizes = np.array(samples).T
    print("| Steps | Peak, MB | Seconds |\n|---|---:|---:|")
    for part in np.array_split(np.array([(each.step, each.wall_time) for each in steps[:-1]]), 10):
        (first, start), (last, end) = part[0], part[-1]
        print(f"| {first:.0f}–{last:.0f} | {sizes[(times >= start) & (times <= end)].max():.0f} | {end - start:.0f} |")


if __name__ == "__main__":
    main()
