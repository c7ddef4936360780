"""Bundles, and the store that converts models once."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file

from tests.support.paths import RELEASED
from tests.support.tiny import tiny_model
from tolka import ModelError, Translator
from tolka_models.bundle import Bundle, Model
from tolka_models.files import make_once
from tolka_models.overlay import TABLES, apply_overlay, write_overlay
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


@pytest.mark.parametrize("folder", sorted(RELEASED.iterdir()), ids=lambda path: path.name)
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
        ("manifest.json", lambda data: data.replace(b'version": 4', b'version": 99'), "format version 99"),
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
