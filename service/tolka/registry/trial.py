"""A model that is being installed, run on the CPU with no text layer."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path

import joblib
import numpy as np

from tolka.engine.graphs import Graphs
from tolka.engine.runners import CutRunner
from tolka.engine.search import Task, search_all
from tolka.errors import EngineError
from tolka_models.bundle import Model
from tolka_models.spec import Array
from tolka_models.tokenizer import Pair

BATCH = 64  # Sentences.
EXTRA_TOKENS = 8  # That a translation may have beyond its source's. More would be loops.

TrialInput = tuple[Pair, Sequence[int]]


class _RecordingRunner(CutRunner):
    states: list[Array]

    def choose(self, states: Array, count: int) -> tuple[Array, Array]:
        self.states.append(states)
        return super().choose(states, count)


class Trial:
    """Its graphs go into `folder`."""

    def __init__(self, model: Model, folder: Path) -> None:
        from tolka_models.graph.export import export  # Serving does not import onnx.

        export(model, "cut", "int8", folder)
        self.description, self.tokenizer, self._graphs = model.description, model.tokenizer(), Graphs(folder, "cpu")

    def run(self, sources: Sequence[TrialInput]) -> tuple[list[str], Array]:
        """Greedy translations, and the decoder's final states [steps, D] on the way to them."""
        beam = self._graphs.plan.directions
        tasks = [
            Task(tuple(self.tokenizer.source(tokens, pair)), len(tokens) + EXTRA_TOKENS, beam, forced=pair.opening)
            for pair, tokens in sources
        ]
        batches = map(joblib.delayed(self._batch), batched(tasks, BATCH, strict=False))
        results = joblib.Parallel(-1, "threading")(batches)
        return [text for texts, _ in results for text in texts], np.concatenate([states for _, states in results])

    def _batch(self, tasks: Sequence[Task]) -> tuple[list[str], Array]:
        runner = _RecordingRunner(self._graphs, sum(task.slots for task in tasks), len(tasks))
        runner.states = []
        try:
            found = search_all(runner, self.tokenizer.special, tasks)
        except ArithmeticError as error:
            raise EngineError(f"{self.description.name} does not run: {error}") from None
        return [self.tokenizer.decode(hypotheses[0].tokens) for hypotheses in found], np.concatenate(runner.states)
