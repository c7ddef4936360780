"""Bundles, and the store that converts models once."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.support.commands import tolka
from tests.support.paths import RELEASED
from tests.support.tiny import tiny_model
from tolka import ModelError, Translator
from tolka.registry.install import InstallOptions, install
from tolka_models.bundle import Bundle, Model
from tolka_models.files import digest, make_once
from tolka_models.graph import graphs_for
from tolka_models.overlay import TABLES, apply_overlay, write_overlay
from tolka_models.sources import Source
from tolka_models.sources.local import OVERLAYS
from tolka_models.spec import RescoredPVQ
from tolka_models.store import Store
from tolka_models.weights import read_weights, write_weights

MAKER = """
import pathlib, sys, time
from tolka_models.files import make_once
def fill(draft):
    (draft / sys.argv[2]).write_text("made")
    print("filling", flush=True)
    time.sleep(float(sys.argv[3]))
make_once(pathlib.Path(sys.argv[1]), fill)
"""


def maker(folder, name, seconds):
    return subprocess.Popen([sys.executable, "-c", MAKER, folder, name, str(seconds)], stdout=subprocess.PIPE)


def test_a_killed_conversion_leaves_nothing_half_made(tmp_path):
    with maker(tmp_path / "model", "first", 60) as process:
        assert process.stdout.readline() == b"filling\n"
        process.kill()
    assert not (tmp_path / "model").exists()
    make_once(tmp_path / "model", lambda draft: (draft / "second").touch())
    assert [path.name for path in (tmp_path / "model").iterdir()] == ["second"]


def test_processes_that_start_together_convert_once(tmp_path):
    processes = [maker(tmp_path / "model", str(number), 0.5) for number in range(3)]
    assert sorted(process.communicate()[0] for process in processes) == [b"", b"", b"filling\n"]
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert len(list((tmp_path / "model").iterdir())) == 1


def test_a_bundle_gives_back_its_model(tmp_path):
    model = tiny_model(pvq=RescoredPVQ(clusters=3, exclusive_dims=8))
    loaded = Bundle(make_once(tmp_path / "bundle", model.write)).load()
    assert (loaded.description, loaded.vocabulary) == (model.description, model.vocabulary)
    for name, array in model.weights.items():
        np.testing.assert_allclose(loaded.weights[name], array, atol=0.01 if name == "pvq.exclusive" else 0)


@pytest.mark.parametrize(("clusters", "bits"), [(1, 1), (5, 3), (128, 7), (256, 8), (1000, 10), (65536, 16)])
def test_codes_are_packed_without_loss(tmp_path, clusters, bits):
    codes = np.random.default_rng(0).integers(clusters, size=(9, 13)).astype(np.min_scalar_type(clusters - 1))
    codes[0, 0] = clusters - 1
    write_weights(tmp_path / "file", {"pvq.codes": codes})
    assert load_file(tmp_path / "file")["pvq.codes"].shape == (9, -(-13 * bits // 8))
    np.testing.assert_array_equal(read_weights(tmp_path / "file")["pvq.codes"], codes, strict=True)


@pytest.mark.parametrize("folder", sorted(RELEASED.glob("[0-9]*")), ids=lambda path: path.name)
def test_every_released_format_still_translates(folder):
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    with Translator(folder / "bundle", 1, precision="float32", repair=False) as translator:
        pair = ("de", "en") if ("de", "en") in translator.pairs else translator.pairs[0]
        results = translator.translate(list(expected), *pair)
    assert [result.text for result in results] == list(expected.values())


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("weights.safetensors", lambda data: data[:-1] + b"!", "weights.safetensors is damaged"),
        ("vocabulary.spm", lambda data: data[:50], "vocabulary.spm is damaged"),
        ("manifest.json", lambda data: data[:50], "manifest.json"),
        ("manifest.json", lambda data: data.replace(b'version": 5', b'version": 99'), "format version 99"),
        ("manifest.json", lambda data: data.replace(b'"width": 32', b'"width": 64'), r"not \(80, 64\)"),
    ],
)
def test_a_damaged_bundle_is_named(tiny_bundle, tmp_path, file, change, message):
    path = shutil.copytree(tiny_bundle, tmp_path / "bundle") / file
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ModelError, match=message):
        Translator(path.parent, home=tmp_path / "home")


def test_a_replaced_bundle_gets_new_graphs(tmp_path):
    results = []
    for seed in (1, 2):
        shutil.rmtree(tmp_path / "bundle", ignore_errors=True)
        with Translator(make_once(tmp_path / "bundle", tiny_model(seed).write), 1, repair=False) as translator:
            results += translator.translate(["Anna"], "en", "xx")
    assert results[0].text != results[1].text


@pytest.mark.parametrize("file", ["encoder-01.weights.bin", "exact_table.npy", "plan.json", "checksum"])
def test_damaged_graphs_are_rebuilt(tmp_path, file):
    bundle = Bundle(make_once(tmp_path / "bundle", tiny_model(width=128).write))
    path = graphs_for(bundle, "cut", "int8", Store(tmp_path)) / file
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    Translator(bundle.folder, 1, home=tmp_path).close()
    assert path.read_bytes() == whole


def test_stale_graphs_and_drafts_go_and_live_ones_stay(tmp_path):
    store, (first, second) = (
        Store(tmp_path),
        (Bundle(make_once(tmp_path / f"{n}", tiny_model(n).write)) for n in (1, 2)),
    )
    kept = [graphs_for(first, "cut", "int8", store), graphs_for(second, "cut", "int8", store)]
    assert all(path.exists() for path in kept)  # Though they have one name.
    shutil.rmtree(first.folder)
    for left in ("graphs/tiny-cut-int8-0123456789ab", "bundles/.killed-0123456789ab.draft"):
        (tmp_path / left).mkdir(parents=True)
    kept[0] = graphs_for(second, "whole", "int8", store)
    assert {*tmp_path.glob("graphs/*/"), *tmp_path.glob("bundles/*/")} == set(kept)


def test_a_new_importer_renews_a_folders_bundle(checkpoint, tmp_path, monkeypatch):
    old = Store(tmp_path).open(checkpoint("marian")[0])
    monkeypatch.setattr("tolka_models.store.IMPORTER_VERSION", old.origin.importer + 1)
    assert Store(tmp_path).is_outdated(old)
    assert Store(tmp_path).open(checkpoint("marian")[0]).origin.importer == old.origin.importer + 1


def test_a_store_of_release_0_4_serves_without_the_hub(tmp_path):
    """It named a bundle by a digest of the model's name alone, and recorded no origin."""
    name, label = "Helsinki-NLP/opus-mt-de-en", "Helsinki-NLP--opus-mt-de-en"
    folder = shutil.copytree(RELEASED / "3-marian/bundle", tmp_path / f"bundles/{label}-{digest(name)[:12]}")
    manifest = json.loads((folder / "manifest.json").read_bytes())
    manifest["model"]["name"] = name
    (folder / "manifest.json").write_text(json.dumps(manifest))
    (tmp_path / "installed").mkdir()
    (tmp_path / "installed" / label).write_text(f"bundles/{folder.name}")
    for model in ([], ["--model", "de-en"], ["--model", name]):
        done = tolka(
            "translate",
            "--from",
            "de",
            "--to",
            "en",
            *model,
            stdin=b"Vielen Dank.",
            TOLKA_HOME=tmp_path,
            HF_HUB_OFFLINE=1,
        )
        assert done.stdout == b"Thank you very much." and b"pull it again to renew it" in done.stderr


def test_the_default_model_of_release_0_4_is_not_converted_again(store, tmp_path):
    """Though this release has other tables for it."""
    model = tiny_model(name="t5-small-pvq", pvq=RescoredPVQ(clusters=3, exclusive_dims=8))
    folder = make_once(tmp_path / "bundles/t5-small-pvq-0123456789ab", model.write)
    manifest = json.loads((folder / "manifest.json").read_bytes()) | {"format_version": 3}
    del manifest["origin"], manifest["model"]["invention"], manifest["model"]["alignment"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    old = Store(tmp_path, builds=False).open()
    assert (old.folder, old.description) == (folder, model.description)


def test_an_overlay_fits_only_its_own_base(tmp_path):
    base, fitted = tiny_model(), tiny_model(pvq=RescoredPVQ(clusters=3, exclusive_dims=8))
    fitted = Model(fitted.description, {**fitted.weights, **base.weights}, base.vocabulary)
    write_overlay(tmp_path, fitted, base)
    for name, array in apply_overlay(tmp_path, base).weights.items():
        np.testing.assert_allclose(array, fitted.weights[name], atol=0.01)
    with pytest.raises(ModelError, match="not the one"):
        apply_overlay(tmp_path, tiny_model(seed=1))


def test_an_unwritable_store_is_named(tiny_bundle, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ModelError, match="TOLKA_HOME"):
        Translator(tiny_bundle, home=tmp_path / "file")


def test_the_student_ships_only_its_own_decoder_and_tables_in_int8():
    path = OVERLAYS["tolka-fast-en-de"] / TABLES
    stored = load_file(path)
    assert path.stat().st_size <= 25e6
    assert {name.split(".")[0] for name in stored} == {"decoder", "pvq"}
    assert all(array.dtype == "int8" for array in stored.values() if array.size > 200_000)


def test_the_default_output_layer_needs_70_percent_fewer_flops():
    pvq, dense = (Store().open(name).description.spec.output_flops() for name in (None, "t5-small"))
    assert pvq <= 0.3 * dense


def test_a_compact_t5_has_no_dense_table_and_at_most_55_percent_of_its_bytes(store, tmp_path):
    original, own = store.open("t5-small"), Store(tmp_path)
    source, dense = Source("compact", "1", original.load, original.storage()), original.description.spec
    bundle = install(source, None, InstallOptions(compact=True), own)
    assert bundle.embedding_size() + 4 * dense.vocab_size <= 0.55 * dense.vocab_size * dense.width
    largest = max(path.stat().st_size for path in graphs_for(bundle, "cut", "int8", own).iterdir())
    assert largest < dense.vocab_size * dense.width / 2
