"""Prometheus metrics. Labels hold only routes, status codes, model names and kinds of fault."""

import time
from collections.abc import Iterator, Sequence
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, SummaryMetricFamily
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tolka.pipeline.checks import FaultKind
from tolka.pipeline.request import Translation
from tolka.processes.runtime import Status

COUNTERS = {
    "sentences": "Sentences translated",
    "source_tokens": "Source tokens of translated sentences",
    "target_tokens": "Tokens of their best translations",
    "failed_batches": "Batches that ended in an error",
}


class Metrics:
    def __init__(self) -> None:
        self._status = Status({})
        self.registry = CollectorRegistry()
        self.registry.register(self)
        self.requests = Counter("tolka_requests", "HTTP requests", ["route", "status"], registry=self.registry)
        self.latency = Histogram(
            "tolka_request_seconds",
            "Time to answer a request",
            ["route"],
            registry=self.registry,
            buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60),
        )
        self._repairs = Counter("tolka_repairs", "Faults that were repaired", ["kind"], registry=self.registry)
        self._warnings = Counter("tolka_warnings", "Faults that were reported", ["kind"], registry=self.registry)
        for kind in FaultKind:
            for counter in (self._repairs, self._warnings):
                counter.labels(kind.value)

    def count_damage(self, translation: Translation) -> None:
        for counter, kinds in ((self._repairs, translation.repairs), (self._warnings, translation.faults)):
            for kind in kinds:
                counter.labels(kind).inc()

    def text(self, status: Status) -> bytes:
        self._status = status
        return generate_latest(self.registry)

    def collect(self) -> Iterator[Metric]:
        """Read the workers' own counts, so that decoding pays nothing for metrics."""
        queue = GaugeMetricFamily("tolka_queue_depth", "Sentences waiting for a worker", labels=["model"])
        batch = SummaryMetricFamily("tolka_batch_size", "Rows in a decoder step", labels=["model"])
        hits = CounterMetricFamily("tolka_cache_hits", "Searches that the sentence cache saved", labels=["model"])
        counters = {key: CounterMetricFamily(f"tolka_{key}", text, labels=["model"]) for key, text in COUNTERS.items()}
        for name, counts in self._status.counts.items():
            queue.add_metric([name], counts["waiting"])
            hits.add_metric([name], counts["cache_hits"])
            batch.add_metric([name], counts["steps"], counts["rows"])
            for key, counter in counters.items():
                counter.add_metric([name], counts[key])
        yield from (queue, batch, hits, *counters.values(), *_process_metrics(self._status.pids))


def _process_metrics(pids: Sequence[int]) -> Iterator[Metric]:
    """The standard ones. Processor time and resident memory are of all processes, and the rest of the first."""
    collected = [ProcessCollector(pid=partial(int, pid), registry=None).collect() for pid in pids]
    for first, *others in zip(*collected, strict=False):
        if first.name in ("process_cpu_seconds", "process_resident_memory_bytes"):
            total = sum(each.samples[0].value for each in (first, *others))
            first.samples[0] = first.samples[0]._replace(value=total)
        yield first


class MetricsMiddleware:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        finally:
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.requests.labels(route, status).inc()
            self._metrics.latency.labels(route).observe(time.perf_counter() - start)
