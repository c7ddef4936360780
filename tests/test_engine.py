"""Batching, scheduling and faults."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import onnxruntime as ort
import psutil
import pytest

from samples import many_sentences
from tolka import DeviceError, EngineError, InputError, OverloadedError, Translator
from tolka.engine.runners import Runner
from tolka.engine.search import Task
from tolka.engine.slots import extend


def engine_of(translator):
    return next(iter(translator.models.values())).engine


def total(translator, count):
    return sum(getattr(worker.counts, count) for worker in engine_of(translator).workers)


@pytest.fixture
def gate(monkeypatch):
    """Once closed, holds each decoder step until it is opened."""

    class Gate:
        open, reached = threading.Event(), threading.Event()

        def close(self):
            self.open.clear()
            self.reached.clear()

    gate, step = Gate(), Runner.step

    def held(*arguments):
        gate.reached.set()
        assert gate.open.wait(60)
        return step(*arguments)

    gate.open.set()
    monkeypatch.setattr(Runner, "step", held)
    yield gate
    gate.open.set()


def test_200_sentences_are_the_same_alone_and_batched(translator):
    texts = many_sentences(200)
    steps, rows = total(translator, "steps"), total(translator, "rows")
    batched = translator.translate(texts, "en", "de")
    assert (total(translator, "rows") - rows) / (total(translator, "steps") - steps) > 8
    assert [translator.translate([text], "en", "de")[0] for text in texts] == batched


def test_concurrent_callers_get_their_own_results(tiny_bundle):
    requests = [(many_sentences(1 + i % 12, seed=i), "en", "xx", 1 + i % 5) for i in range(30)]
    with Translator(tiny_bundle, 3, batch_rows=16, repair=False) as translator, ThreadPoolExecutor(8) as threads:
        together = list(threads.map(lambda request: translator.translate(*request), requests))
        assert together == [translator.translate(*request) for request in requests]


def test_a_small_token_budget_changes_nothing_but_the_batches(tiny_bundle):
    texts = many_sentences(40)
    with (
        Translator(tiny_bundle, 1, repair=False) as roomy,
        Translator(tiny_bundle, 1, cache_tokens=1400, repair=False) as tight,
    ):
        assert tight.translate(texts, "en", "xx") == roomy.translate(texts, "en", "xx")
        assert total(tight, "steps") > 2 * total(roomy, "steps")
        with pytest.raises(InputError, match="cache_tokens"):
            tight.translate([max(texts, key=len)], "en", "xx", beam=16)


def test_a_short_request_overtakes_a_bulk_one_which_can_be_cancelled(translator):
    before = total(translator, "sentences")
    bulk = translator.submit(many_sentences(2000), "en", "de")
    assert "maison" in translator.translate(["The house is wonderful."], "en", "fr")[0].text
    assert engine_of(translator).scheduler.waiting > 0
    assert bulk.future.cancel()
    translator.translate(many_sentences(12), "en", "de")
    assert engine_of(translator).scheduler.waiting == 0
    assert total(translator, "sentences") - before < 1000


def test_an_idle_translator_gives_its_memory_back(translator):
    texts, memory = many_sentences(100), psutil.Process().memory_info
    expected = translator.translate(texts, "en", "de")
    busy, deadline = memory().rss, time.monotonic() + 30
    while memory().rss > busy - 50e6:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert translator.translate(texts[:9], "en", "de") == expected[:9]


def test_a_failed_batch_fails_only_its_own_requests(tiny_bundle, gate, monkeypatch):
    with Translator(tiny_bundle, 1, repair=False) as translator:
        expected = translator.translate(["Anna"], "en", "xx")
        gate.close()
        doomed = translator.submit(["the boat"], "en", "xx")
        assert gate.reached.wait(60)
        queued = translator.submit(["Anna"], "en", "xx")
        faults = [MemoryError("no room")]

        def faulty(*arguments):
            if faults:
                raise faults.pop()
            return extend(*arguments)

        monkeypatch.setattr("tolka.engine.search.extend", faulty)
        gate.open.set()
        with pytest.raises(EngineError, match="no room"):
            doomed.result()
        assert queued.result() == expected


def test_a_routine_goes_on_with_a_beam_that_fits_and_fails_only_its_own_job(tiny_bundle):
    def twice(error=None):
        first = yield Task([5, 1], 10)
        if error:
            raise error
        return len(first), len((yield Task([5, 1], 10, beam=16, n_best=16)))

    with Translator(tiny_bundle, 2, cache_tokens=35) as translator:
        engine = engine_of(translator)
        doomed, fine = engine.run([twice(), twice(KeyError("mine"))]), engine.run([twice() for _ in range(20)])
        assert fine.result(60) == [(1, 3)] * 20
        assert isinstance(doomed.exception(60), KeyError)


def test_a_full_queue_refuses_bulk_work_and_then_recovers(tiny_bundle, gate):
    texts = many_sentences(40)
    with Translator(tiny_bundle, 1, max_queue=100, repair=False) as translator:
        with pytest.raises(InputError, match="limit is 100"):
            translator.submit(texts * 3, "en", "xx")
        gate.close()
        accepted = [translator.submit(["Anna"], "en", "xx")]
        assert gate.reached.wait(60)
        accepted += [translator.submit(["Anna"] * 50, "en", "xx") for _ in range(2)]
        with pytest.raises(OverloadedError):
            translator.submit(texts, "en", "xx")
        accepted.append(translator.submit(["Anna"], "en", "xx"))
        gate.open.set()
        assert [len(pending.result()) for pending in accepted] == [1, 50, 50, 1]
        assert len(translator.translate(texts, "en", "xx")) == 40


def test_closing_leaves_no_caller_waiting(tiny_bundle):
    translator = Translator(tiny_bundle, 2, repair=False)
    pending = translator.submit(many_sentences(2000), "en", "xx")
    translator.close()
    for call in (pending.result, lambda: translator.translate(["Anna"], "en", "xx")):
        with pytest.raises(EngineError, match="stopped"):
            call()


def test_a_dropped_translator_ends_its_workers(tiny_bundle):
    engine = engine_of(Translator(tiny_bundle, 2, repair=False))
    assert not any(worker.is_alive() for worker in engine.workers)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_workers_follow_cpu_affinity(tiny_bundle):
    code = (
        "import os, sys, tolka; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "print(len(tolka.Translator(sys.argv[1]).models['tiny'].engine.workers))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tiny_bundle], text=True) == "1\n"


@pytest.mark.skipif("CUDAExecutionProvider" in ort.get_available_providers(), reason="needs the CPU package")
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_without_a_gpu_is_an_error(tiny_bundle, monkeypatch):
    with pytest.raises(DeviceError, match="onnxruntime-gpu"):
        Translator(tiny_bundle, device="cuda")
    # As with onnxruntime-gpu and no driver: the provider is listed, and sessions fall back to the CPU.
    monkeypatch.setattr(ort, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    with pytest.raises(DeviceError, match="did not start"):
        Translator(tiny_bundle, device="cuda")
    assert Translator(tiny_bundle, device="auto").device == "cpu"
