"""A stage's progress bar and TensorBoard logs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

Show = Callable[[int, dict[str, float]], None]


@contextmanager
def display(label: str, done: int, steps: int, logs: Path | None) -> Iterator[Show]:
    """A function to call with each step's figures. With no `logs`, it shows nothing."""
    if logs is None:
        yield lambda step, scalars: None
        return
    latest: dict[str, float] = {}
    with (
        SummaryWriter(logs, purge_step=done + 1) as writer,
        tqdm(desc=label, total=steps, initial=done, mininterval=2, smoothing=0.02) as bar,
    ):

        def show(step: int, scalars: dict[str, float]) -> None:
            for name, value in scalars.items():
                writer.add_scalar(name, value, step)
            latest.update(scalars)
            bar.set_postfix(latest, refresh=False)
            bar.update()

        yield show
