"""Batching, scheduling and faults."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime as ort
import psutil
import pytest

from tests.support.samples import many_sentences
from tests.support.server import until
from tests.support.tiny import tiny_model
from tolka import DeviceError, EngineError, InputError, OverloadedError, Translator
from tolka.engine.runners import Runner
from tolka.engine.search import Task
from tolka.engine.slots import extend


def engine_of(translator):
    return next(iter(translator.models.values())).engine


def total(translator, count):
    return engine_of(translator).counts()[count]


def workers():
    return {thread for thread in threading.enumerate() if thread.name.startswith("tolka-worker")}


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
    until(lambda: engine_of(translator).scheduler.waiting)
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


def test_a_further_search_gets_a_beam_that_fits(tiny_bundle):
    with Translator(tiny_bundle, 2, cache_tokens=35) as translator, engine_of(translator).queue("", 1) as queue:
        wide = Task((5, 1), 10, beam=16, n_best=16)
        assert len(engine_of(translator).search(queue, wide, again=True).result(60)) == 3
        with pytest.raises(InputError, match="cache_tokens"):
            engine_of(translator).search(queue, wide)


def test_a_failed_check_fails_only_its_own_request(tiny_bundle, monkeypatch):
    checked_on = set()

    def faults(source, target, languages):
        checked_on.add(threading.current_thread().name)
        return {"Anna": []}[source]

    monkeypatch.setattr("tolka.pipeline.sentences.faults", faults)
    with Translator(tiny_bundle, 2, repair=False) as translator:
        doomed, fine = (translator.submit(["Anna"] * 20 + [last], "en", "xx") for last in ("the boat", "Anna"))
        assert len(fine.result()) == 21 and isinstance(doomed.future.exception(60), KeyError)
    assert checked_on == {"tolka-pipeline"}  # The engine's threads run none of it.


def test_a_full_queue_refuses_only_the_bulk_work_of_its_filler_and_then_recovers(tiny_bundle, gate):
    texts = many_sentences(40)
    with Translator(tiny_bundle, 1, max_queue=100, repair=False) as translator:
        with pytest.raises(InputError, match="limit is 100"):
            translator.translate(texts * 3, "en", "xx")
        gate.close()
        accepted = [translator.submit(["Anna"], "en", "xx")]
        assert gate.reached.wait(60)
        accepted += [translator.submit(["Anna"] * 50, "en", "xx") for _ in range(2)]
        until(lambda: engine_of(translator).scheduler.waiting == 100)
        with pytest.raises(OverloadedError):
            translator.translate(texts, "en", "xx")
        accepted += [translator.submit(["Anna"], "en", "xx"), translator.submit(texts, "en", "xx", client="other")]
        until(lambda: engine_of(translator).scheduler.waiting >= 141)
        gate.open.set()
        assert [len(pending.result()) for pending in accepted] == [1, 50, 50, 1, 40]
        assert len(translator.translate(texts, "en", "xx")) == 40


def test_clients_share_the_workers_whatever_their_number_of_requests(tiny_bundle, gate):
    with Translator(tiny_bundle, 1, batch_rows=8, repair=False) as translator:
        gate.close()
        greedy = [translator.submit(["the boat"] * 20, "en", "xx", client="greedy") for _ in range(30)]
        modest = translator.submit(["the boat"] * 20, "en", "xx", client="modest")
        until(lambda: engine_of(translator).scheduler.waiting >= 600)
        before, searched = total(translator, "sentences"), []
        modest.future.add_done_callback(lambda _: searched.append(total(translator, "sentences") - before))
        gate.open.set()
        assert all(pending.result() for pending in (modest, *greedy)) and searched[0] < 150


def test_a_model_that_fails_its_warm_up_leaves_no_thread(tmp_path):
    model = tiny_model()
    model.weights["decoder.norm.weight"][:] = np.nan
    model.write(tmp_path)
    before = workers()
    with pytest.raises(EngineError, match="not numbers"):
        Translator(tmp_path, 2, precision="float32")
    assert not workers() - before


def test_a_thread_can_translate_after_the_main_one_has_ended(tiny_bundle):
    code = (
        "import sys, threading, tolka\n"
        "def work(): threading.main_thread().join(); print(len(t.translate(['Anna'] * 200, 'en', 'xx')))\n"
        "t = tolka.Translator(sys.argv[1], 1, repair=False); threading.Thread(target=work).start()"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tiny_bundle], text=True) == "200\n"


def test_closing_leaves_no_caller_waiting(tiny_bundle):
    translator = Translator(tiny_bundle, 2, repair=False)
    pending = translator.submit(many_sentences(2000), "en", "xx")
    translator.close()
    for call in (pending.result, lambda: translator.translate(["Anna"], "en", "xx")):
        with pytest.raises(EngineError, match="stopped"):
            call()


def test_a_dropped_translator_ends_its_workers(tiny_bundle):
    before, translator = workers(), Translator(tiny_bundle, 2, repair=False)
    assert len(workers() - before) == 2
    del translator
    assert not workers() - before


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_workers_follow_cpu_affinity(tiny_bundle):
    code = (
        "import os, sys, threading, tolka; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "t = tolka.Translator(sys.argv[1]); print(sum('worker' in each.name for each in threading.enumerate()))"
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
