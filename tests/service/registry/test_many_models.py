"""Several models in one translator: pivoting, the memory budget, damage and installing."""

import re
import shutil
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from starlette.testclient import TestClient

from tests.support.samples import PAIRS, many_sentences
from tests.support.server import until
from tests.support.tiny import tiny_model
from tolka import InputError, ModelError, Translator
from tolka.api.app import create_app
from tolka.cli import main
from tolka.engine import worker
from tolka.engine.scheduler import Lane
from tolka.registry import manager
from tolka.registry.builder import Builder
from tolka.registry.loaded import footprint
from tolka.registry.settings import RunSettings
from tolka_models.files import make_once


@pytest.fixture(scope="module")
def both(checkpoint):
    with Translator([checkpoint("marian")[0], "t5-small-pvq"], 1) as translator:
        yield translator


@pytest.fixture
def bundles(tmp_path):
    return [make_once(tmp_path / name, tiny_model(seed, name).write) for seed, name in enumerate("abc")]


def test_a_pair_with_no_model_goes_through_english(both):
    direct = both.translate(list(PAIRS.values())[:2], "en", "fr")
    assert [result.text for result in both.translate(list(PAIRS)[:2], "auto", "fr")] == [each.text for each in direct]


def test_a_pivot_keeps_tags_placeholders_and_terms(both):
    (result,) = both.translate(['<p>Bitte <b class="a">senden</b> Sie {file} heute.</p>'], "de", "fr", format="html")
    assert "envoyer {file} aujourd" in re.sub("<.*?>", "", result.text)
    assert result.text.count('<b class="a">') == result.text.count("</b>") == 1
    (result,) = both.translate(["Bitte senden Sie Zug heute."], "de", "fr", glossary={"Zug": "le TGV"})
    assert "le TGV" in result.text


def test_languages_are_just_those_that_work(both):
    languages = TestClient(create_app(both)).get("/languages").json()
    targets = {language["code"]: language["targets"] for language in languages}
    assert targets == {"de": ["en", "fr", "ro"], "en": ["de", "fr", "ro"], "fr": [], "ro": []}
    with pytest.raises(InputError, match="not installed"):
        both.translate(["Merci"], "fr", "de")


def test_the_least_recently_used_model_is_unloaded(bundles, monkeypatch):
    monkeypatch.setattr(manager, "footprint", lambda *_: 10**6)
    with Translator(bundles, 1, model_memory=2, repair=False) as translator:

        def ask(name):
            return translator.translate(["Anna"], "en", "xx", model=name)[0].text

        answers = {name: ask(name) for name in "ba"}
        graphs = weakref.ref(translator.models["b"].engine._workload.batches[0][Lane.SHORT].search.runner.graphs)
        answers["c"] = ask("c")
        assert set(translator.models) == {"a", "c"}
        until(lambda: graphs() is None)
        with ThreadPoolExecutor(6) as threads:
            assert list(threads.map(ask, "abc" * 6)) == [answers[name] for name in "abc" * 6]
        assert len(translator.models) == 2 and len(set(answers.values())) == 3


@pytest.mark.parametrize("damage", [lambda data: data[:99], lambda data: data[:-1] + b"!"], ids=["cut", "changed"])
def test_a_corrupt_bundle_is_named_and_the_others_serve(bundles, damage, caplog, tmp_path):
    weights = bundles[0] / "weights.safetensors"
    weights.write_bytes(damage(weights.read_bytes()))
    with Translator(bundles, 1, home=tmp_path / "home") as translator:
        client = TestClient(create_app(translator))
        assert [model["name"] for model in client.get("/models").json()] == ["b", "c"]
        assert client.post("/translate", json={"q": "Anna", "source": "en", "target": "xx"}).status_code == 200
    assert f"{weights} is damaged" in caplog.text


def test_an_installed_folder_that_has_gone_is_named(bundles, tmp_path, caplog):
    CliRunner().invoke(main, ["pull", *map(str, bundles[:2]), "--home", str(tmp_path / "home")])
    shutil.rmtree(bundles[0])
    with Translator(home=tmp_path / "home") as translator:
        assert list(translator.catalogue.bundles) == ["b"] and str(bundles[0]) in caplog.text
    shutil.rmtree(bundles[1])
    with pytest.raises(ModelError, match="Cannot read"):
        Translator(home=tmp_path / "home")


def test_models_share_the_workers_and_none_waits_for_anothers_bulk_work(bundles, monkeypatch):
    monkeypatch.setitem(worker.SLICES, Lane.BULK, 0.01)
    before, texts = set(threading.enumerate()), many_sentences(30)
    with Translator(bundles, 1, batch_rows=16, repair=False) as translator:
        assert sum("worker" in thread.name for thread in set(threading.enumerate()) - before) == 1
        orders = [(texts[:count], name) for count in (1, 30) for name in "bc"]
        expected = [translator.translate(own, "en", "xx", model=name) for own, name in orders]
        endless = translator.submit(many_sentences(9000), "en", "xx", model="a")
        until(lambda: translator.models["a"].engine.counts()["sentences"] > 1)
        pending = [translator.submit(own, "en", "xx", model=name) for own, name in orders]
        assert [each.result() for each in pending] == expected and endless.future.cancel()


def test_a_cache_on_a_device_counts_and_is_sized_to_fit(translator):
    (model,) = translator.models.values()
    graphs = Builder().graphs(model.bundle, RunSettings(precision="float16"))
    weights, slot = (
        footprint(graphs, RunSettings("cuda", cache_tokens=1)),
        2 * 6 * 1024 * 2,
    )  # Lanes, layers, 2·I, bytes.
    caches = [footprint(graphs, RunSettings("cuda", model_memory=budget)) - weights for budget in (9000, 2000, 100)]
    assert caches == pytest.approx([32768 * slot, 500e6, 8704 * slot], rel=1e-3)
