"""`tolka pull` and `--languages`, with an index and a hub on loopback."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.support.commands import tolka
from tests.support.firefox import CHINESE, GERMAN, Shape, firefox_files
from tests.support.publishers import running_publisher
from tests.support.server import running_server
from tolka import InputError, ModelError, Translator
from tolka.registry import compress
from tolka.registry.install import InstallOptions
from tolka.registry.pulling import Puller
from tolka_models.errors import DownloadError
from tolka_models.sources import retries
from tolka_models.sources.index import read_index
from tolka_models.store import Store

FROM_GERMAN, TO_GERMAN = Shape(), Shape(pair="en-de")
OPUS, BIG = "Helsinki-NLP/opus-mt-de-en", "Helsinki-NLP/opus-mt-tc-big-de-en"
THANKS = {"q": "Vielen Dank.", "source": "de", "target": "en"}


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """Child processes get it, and a store and a hub cache of their own."""
    monkeypatch.setattr(retries, "PAUSE", 0)
    with running_publisher() as publisher:
        homes = {"TOLKA_HOME": tmp_path / "home", "HF_HOME": tmp_path / "hub", "HF_HUB_CACHE": tmp_path / "hub"}
        for name, value in (publisher.variables | homes).items():
            monkeypatch.setenv(name, str(value))
        yield publisher


@pytest.fixture
def german(publisher):
    """The path of the model file for de-en."""
    publisher.publish("en-de", firefox_files(TO_GERMAN))
    return publisher.publish("de-en", firefox_files(FROM_GERMAN), comet=0.8765)


def pull(name, **options):
    return [pulled.bundle for pulled in Puller(Store(), None, InstallOptions(**options)).pull(name)]


def stored():
    return sorted(path.name.rpartition("-")[0] for path in Store().home.glob("bundles/*/"))


def test_a_language_is_pulled_checked_compressed_served_and_removed(publisher, german):
    done = tolka("pull", "de")
    assert done.returncode == 0 and b"Licence: MPL-2.0\nPublished scores on FLORES (tiny): COMET 0.8765" in done.stdout
    assert done.stderr.count(b" PVQ\n") == done.stderr.count(b"countries right") == 2
    assert Store().open("de-en").description.spec.pvq.candidates in (96, 192, 384)
    publisher.requests.clear()
    assert tolka("translate", "--from", "de", "--to", "en", stdin=b"Vielen Dank.").stdout == b"Thank you very much."
    assert publisher.requests == []
    assert tolka("pull", "all").returncode == 0 and publisher.requests == ["/models.json"]
    assert tolka("models").stdout.count(b"\tinstalled") == 2 and tolka("remove", "de-en").returncode == 0
    assert b"run: tolka pull de-en;" in tolka("translate", "--from", "de", "--to", "en").stderr
    assert stored() == ["firefox-en-de"] and len([*Store().home.glob("graphs/*/")]) == 1


def test_the_best_released_model_is_chosen(publisher):
    files = {"model.bin": b"", "vocab.spm": b""}
    for pair, architecture, status, comet in [
        ("de-en", "tiny", "Release Android", 0.85),
        ("de-en", "base-memory", "Release Desktop", 0.87),
        ("de-en", "base", "Nightly", 0.89),
        ("en-zh_hant", "base", "Release", None),
        ("en-zh_hant", "tiny", "Release", 0.8),
        ("fr-en", "base", "Release", 0.86),
        ("fr-en", "base-memory", "Release", 0.88),
        ("xh-en", "tiny", None, 0.5),
    ]:
        publisher.publish(pair, files, architecture, status, comet)
    chosen = {model.pair: model.entry.architecture for model in read_index()}
    assert chosen == {("de", "en"): "base-memory", ("en", "zh-Hant"): "base", ("fr", "en"): "base-memory"}


@pytest.mark.parametrize(
    ("name", "expanded"),
    [
        ("DE", ["de-en", "en-de"]),
        ("zh_hant", ["zh-Hant-en", "en-zh-Hant"]),
        ("pt-BR", ["pt-BR-en", "en-pt-BR"]),
        ("de-fr", ["de-fr"]),
    ],
)
def test_a_language_stands_for_two_pairs(name, expanded):
    assert Puller(Store(), None, InstallOptions()).expand(name) == expanded


def test_passing_errors_are_retried_and_a_new_release_replaces_the_old(publisher, german):
    publisher.failures = {"/models.json": [503], german: [429, "cut"]}
    (old,) = pull("de-en", dense=True)
    assert publisher.requests.count(german) == 3 and old.description.spec.pvq is None
    publisher.publish("de-en", firefox_files(replace(FROM_GERMAN, old_settings=True)))
    (new,) = pull("de-en", dense=True)
    assert (
        new.origin.revision != old.origin.revision and Store().installed() == [new.folder] and not old.folder.exists()
    )


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda publisher, path: publisher.failures.update({path: [503] * 4}), "answered 503"),
        (lambda publisher, path: publisher.files.update({path: publisher.files[path][:-999]}), "is truncated"),
        (lambda publisher, path: publisher.files.update({path: publisher.files[path][:-8] + bytes(8)}), "is damaged"),
        (lambda publisher, path: publisher.files.update({path: b"Another file"}), "SHA-256 differs"),
        (lambda publisher, path: publisher.publish("de-en", firefox_files(TO_GERMAN)), "does not translate: it got 0"),
    ],
)
def test_a_bad_model_is_refused_and_leaves_nothing(publisher, german, damage, cause):
    damage(publisher, german)
    with pytest.raises(ModelError, match=cause):
        pull("de-en")
    assert stored() == [] and not any(path.startswith("/api") for path in publisher.requests)


def test_the_check_can_be_skipped_but_is_then_not_taken_as_passed(publisher):
    publisher.publish("de-en", firefox_files(TO_GERMAN))
    assert pull("de-en", skip_check=True, dense=True)
    with pytest.raises(ModelError, match="--skip-check"):
        pull("de-en", dense=True)


def test_a_model_with_poor_recall_stays_dense(publisher, german, monkeypatch, caplog):
    monkeypatch.setattr(compress, "RECALL", 1.01)
    with caplog.at_level("INFO", "tolka"):
        assert pull("de-en")[0].description.spec.pvq is None and "It stays dense" in caplog.text


def test_a_model_keeps_its_table_unless_it_is_pulled_compact(publisher, german):
    (rescored,) = pull("de-en")
    assert rescored.description.spec.pvq.mode == "rescored"
    (compact,) = pull(str(rescored.folder), compact=True)
    assert compact.description.spec.pvq.mode == "residual" and compact.embedding_size() < 16_000 * 64
    with Translator(compact.folder, 1) as translator:
        assert [result.text for result in translator.translate(list(GERMAN), "de", "en")] == list(GERMAN.values())


def test_a_model_with_two_tables_and_another_script_is_compact(publisher):
    publisher.publish("en-zh", firefox_files(Shape(pair="en-zh", vocabularies=2, tables=2, byte_fallback=True)))
    (bundle,) = pull("en-zh", compact=True, skip_check=True)
    with Translator(bundle.folder, 1) as translator:
        assert [result.text for result in translator.translate(list(CHINESE), "en", "zh")] == list(CHINESE.values())


def test_compact_is_refused_where_it_cannot_be(publisher, tiny_bundle):
    with pytest.raises(ModelError, match="too small for --compact"):
        pull(str(tiny_bundle), compact=True)
    assert b"not both" in tolka("pull", "--dense", "--compact").stderr


def test_an_installed_model_is_kept_while_the_index_is_unreachable(publisher, german):
    (first,) = pull("de-en", dense=True)
    del publisher.files["/models.json"]
    assert pull("de-en")[0].folder == first.folder
    with pytest.raises(DownloadError, match=r"models\.json"):
        Puller(Store(), None, InstallOptions()).expand("all")


def test_opus_serves_what_the_index_lacks_and_is_renewed(publisher, checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint("marian")[0], tmp_path / "marian")
    publisher.upload(BIG, folder)
    refused = tolka("pull", "de-en", "de-fr", "en-jap")
    for cause in (b"does not translate", b"has no public model named Helsinki-NLP/opus-mt-de-fr", b"not Japanese"):
        assert cause in refused.stderr
    assert refused.returncode == 1 and b"password" not in refused.stderr and stored() == []

    first = publisher.upload(OPUS, folder)
    publisher.failures = {"/models.json": [404] * 9, f"/api/models/{OPUS}/revision/main": [503] * 4}
    assert b"503" in tolka("pull", "de-en", "--skip-check").stderr and stored() == []
    publisher.failures[f"/api/models/{OPUS}/revision/main"] = [503]
    done = tolka("pull", "de-en", "--skip-check")
    assert b"unreachable, so de-en comes from OPUS-MT" in done.stderr and b"Licence: cc-by-4.0" in done.stdout
    assert Store().open("de-en").origin.revision == first

    (folder / "README.md").write_text("---\nlicense: mit\n---\n")
    second = publisher.upload(OPUS, folder)
    assert b"Licence: mit" in tolka("pull", OPUS).stdout and Store().open("de-en").origin.revision == second
    assert stored() == ["Helsinki-NLP--opus-mt-de-en"] and len([*Store().home.glob("graphs/*/")]) == 1


def test_a_pair_that_no_one_has_goes_through_english(publisher, german):
    publisher.publish("en-nl", firefox_files(TO_GERMAN))
    assert tolka("pull", "de-nl", "--skip-check", "--dense").returncode == 0
    assert stored() == ["firefox-de-en", "firefox-en-nl"]


def test_a_server_installs_its_languages_first_and_only_once(publisher, german):
    with running_server("--languages", "de,en") as server:
        assert stored() == ["firefox-de-en", "firefox-en-de"]
        assert server.client.post("/translate", json=THANKS).json() == {"translatedText": "Thank you very much."}
    publisher.requests.clear()
    with Translator(languages="de") as translator:
        assert set(translator.pairs) == {("de", "en"), ("en", "de")} and publisher.requests == []
    with pytest.raises(InputError, match="'german' is not a language's code"):
        Translator(languages="german")


@pytest.mark.parametrize("processes", ["1", "2"])
def test_all_languages_are_offered_and_installed_on_first_use(publisher, german, processes):
    broken = publisher.publish("fr-en", firefox_files(FROM_GERMAN))
    publisher.files[broken] = b"Another file"
    environment = os.environ | {"TOLKA_LANGUAGES": "all", "TOLKA_PROCESSES": processes}
    with running_server(env=environment) as server, ThreadPoolExecutor(50) as threads:
        targets = {language["code"]: language["targets"] for language in server.client.get("/languages").json()}
        assert targets == {"de": ["en"], "en": ["de"], "fr": ["en", "de"]} and stored() == []
        replies = list(threads.map(lambda _: server.client.post("/translate", json=THANKS).json(), range(50)))
        assert replies == [{"translatedText": "Thank you very much."}] * 50 and stored() == ["firefox-de-en"]
        for _ in range(2):
            assert "SHA-256" in server.client.post("/translate", json=THANKS | {"source": "fr"}).json()["error"]
    assert publisher.requests.count(german) == publisher.requests.count(broken) == 1


def test_a_running_server_sees_what_is_pulled_renewed_and_removed(publisher, german):
    pull("en-de", dense=True)
    with running_server() as server:

        def ask():
            return json.dumps(server.client.post("/translate", json=THANKS).json())

        assert "run: tolka pull de-en" in ask()
        for dense in (True, False):
            pull("de-en", dense=dense)
            assert "Thank you" in ask() and bool(server.client.get("/models").json()[0]["pvq"]) != dense
        Store().remove("de-en")
        assert "run: tolka pull de-en" in ask()
