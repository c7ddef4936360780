"""One model in memory."""

from pathlib import Path

from tolka.engine.engine import Engine
from tolka.engine.graphs import Graphs
from tolka.engine.scheduler import Capacity
from tolka.registry.settings import RunSettings
from tolka_models.bundle import Bundle


class LoadedModel:
    def __init__(self, bundle: Bundle, graphs: Path, settings: RunSettings) -> None:
        self.bundle, self.tokenizer = bundle, bundle.tokenizer()
        self.engine = Engine(
            Graphs(graphs, settings.device),
            bundle.description.special_tokens,
            settings.threads,
            Capacity(settings.batch_rows, settings.cache_tokens),
            settings.max_queue,
            settings.sentence_cache * 10**6,
        )
