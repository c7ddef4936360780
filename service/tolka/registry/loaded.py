"""One model in memory, and how much of it that takes."""

from pathlib import Path

from tolka.engine.engine import Engine
from tolka.engine.graphs import Graphs, read_plan
from tolka.engine.pool import WorkerPool
from tolka.engine.runners import MAX_SOURCE
from tolka.engine.scheduler import Capacity, Lane
from tolka.registry.settings import RunSettings
from tolka_models.bundle import Bundle
from tolka_models.graph.plan import Plan
from tolka_models.spec import MAX_BEAM

RESIDENT = {"cut": 1, "whole": 2}  # A loaded model takes about this many times the size of its graphs.
CACHE_SHARE = 0.25  # Of `model_memory`, for one model's cache on a device.
FEWEST_SLOTS = (1 + MAX_BEAM) * MAX_SOURCE  # For the longest sentence at the widest beam.


class LoadedModel:
    def __init__(self, bundle: Bundle, folder: Path, settings: RunSettings, pool: WorkerPool) -> None:
        self.bundle, self.tokenizer, graphs = bundle, bundle.tokenizer(), Graphs(folder, settings.device)
        self.engine = Engine(
            graphs,
            bundle.description.special_tokens,
            pool,
            Capacity(settings.batch_rows, _slots(graphs.plan, settings)),
            settings.max_queue and max(1, settings.max_queue // settings.processes),
            settings.sentence_cache * 10**6 // settings.processes,
        )


def footprint(folder: Path, settings: RunSettings) -> int:
    """The bytes that a model with these graphs counts for."""
    plan, weights = read_plan(folder), sum(path.stat().st_size for path in folder.iterdir())
    return RESIDENT[plan.form] * weights + _slots(plan, settings) * _slot_bytes(plan, settings)


def _slots(plan: Plan, settings: RunSettings) -> int:
    fitting = int(CACHE_SHARE * settings.model_memory * 10**6 / size) if (size := _slot_bytes(plan, settings)) else None
    return settings.cache_tokens if fitting is None else min(settings.cache_tokens, max(fitting, FEWEST_SLOTS))


def _slot_bytes(plan: Plan, settings: RunSettings) -> int:
    """For one slot in every batch. A whole graph's cache is always there, and a cut one's only while it is used."""
    each = plan.layers * 2 * plan.heads * plan.head_width * (2 if plan.precision == "float16" else 4)
    return each * len(Lane) * settings.threads if plan.form == "whole" else 0
