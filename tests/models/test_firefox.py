"""Firefox's models: each shape translates as in Firefox's own engine, and bad files are named."""

import gzip
import json
import subprocess
import sys

import fxtranslate
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.firefox import GERMAN, Shape, firefox_files, firefox_spec, spelled, write_folder
from tolka import ModelError, Translator
from tolka_models.importers.marian_binary import read_items
from tolka_models.positions import sinusoids
from tolka_models.store import Store

SHAPES = {
    "tiny, older settings": Shape(256, (6, 2), 1536, 8, 16_000, old_settings=True),
    "base-memory, two tables": Shape(384, (6, 4), 1536, 8, 32_000, 2, 2, byte_fallback=True, pair="en-zh"),
    "base, 64,000 pieces": Shape(512, (6, 2), 2048, 8, 64_000, byte_fallback=True, pair="en-zh"),
    "two vocabularies, one table": Shape(vocabularies=2),
    "small": Shape(),
}
MODEL, VOCABULARY = "model.deen.intgemm.alphas.bin", "vocab.deen.spm"


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_output_equals_fxtranslates(shape, tmp_path):
    files, sentences = firefox_files(shape), list(shape.sentences)
    model, *vocabularies = files.values()
    theirs = fxtranslate.Translator(model, vocabularies[0], vocabularies[-1])
    folder = write_folder(tmp_path / "firefox", files)
    for precision in ("int8", "float16") if shape.width < 256 else ("int8",):  # The cut form, and the whole.
        with Translator(folder, 1, precision=precision, home=tmp_path) as translator:
            ours = [result.text for result in translator.translate(sentences, *shape.pair.split("-"))]
            (bundle,) = translator.catalogue.bundles.values()
        assert ours == [spelled(theirs.translate(text)) for text in sentences] == [*shape.sentences.values()]
    assert bundle.size() < 1.1 * sum(map(len, files.values())) + 2e6 * (shape.tables - 1)
    assert len(bundle.description.activation_peaks) == 1 + 4 * shape.layers[0] + 5 * shape.layers[1]
    assert (bundle.description.search.beam, bundle.description.licence) == (1, "MPL-2.0")


def test_positions_are_marians():
    rates = 10000 ** (-np.arange(32) / 31)
    expected = np.hstack([np.sin(7 * rates), np.cos(7 * rates)])
    np.testing.assert_allclose(sinusoids(firefox_spec(Shape(), 9))[7], expected, atol=1e-6)


def test_what_is_spelled_only_in_bytes_is_kept_from_the_model(tmp_path):
    folder = write_folder(tmp_path / "zh", firefox_files(SHAPES["base-memory, two tables"]))
    with Translator(folder, 1, home=tmp_path) as translator:
        (emoji,) = translator.translate(["🎉 Thanks. 🇩🇪"], "en", "zh")
        (tagged,) = translator.translate(["The <b>cat</b> sleeps in the garden."], "en", "zh", format="html")
        (tokenizer,) = (model.tokenizer for model in translator.models.values())
    assert emoji.text == "🎉 谢谢。 🇩🇪" and tagged.text.replace("<b>", "").replace("</b>", "") == "猫在花园里睡觉。"
    tokens = tokenizer.encode("猫在", "target")
    assert len(tokens) > 3 and sum(tokenizer.visible_lengths(tokens)) == 2
    assert tokenizer.decode(tokens[:2] + tokens[3:]).strip("⁇") == "在"


def test_files_may_be_zipped_and_named_by_their_metadata(tmp_path):
    model, vocabulary = firefox_files(Shape()).values()
    metadata = json.dumps({"sourceLanguage": "gsw", "targetLanguage": "zh_hant"}).encode()
    files = {"model.x.bin.gz": gzip.compress(model), "vocab.x.spm.gz": gzip.compress(vocabulary)}
    folder = write_folder(tmp_path / "zipped", files | {"vocab.x.spm": vocabulary, "metadata.json": metadata})
    assert Store(tmp_path).open(folder).description.targets() == {"gsw": ["zh-Hant"]}


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        (MODEL, lambda data: data[: len(data) // 2], "is truncated"),
        (MODEL, lambda data: gzip.compress(data)[:999], "is truncated"),
        (MODEL, lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (MODEL, lambda data: b"<html>Not found</html>", "not in Marian's binary format"),
        (MODEL, lambda data: data[:-999] + b"\xff" * 999, "not numbers"),
        (MODEL, lambda data: data.replace(b"dec-cell: ssru", b"dec-cell: lstm"), "dec-cell is 'lstm'"),
        (MODEL, lambda data: data.replace(b"enc-depth: 2", b"enc-depth: 3"), "encoder.layers.2.* is missing"),
        (VOCABULARY, lambda data: data[:99], "no SentencePiece model"),
        (VOCABULARY, lambda data: data + b"\n\x05\n\x03new", "16001 pieces"),
        (VOCABULARY, lambda data: None, "one file named vocab"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, change, cause):
    files = firefox_files(Shape()) | {name: change(firefox_files(Shape())[name])}
    folder = write_folder(tmp_path / "bad", {name: data for name, data in files.items() if data})
    with pytest.raises(ModelError, match=cause):
        Store(tmp_path / "home").open(folder)
    assert not any(tmp_path.glob("home/bundles/*/"))


@given(st.integers(0, 6000), st.binary(min_size=1, max_size=8))
def test_a_damaged_header_is_read_or_refused(at, junk):
    data = firefox_files(Shape())[MODEL]
    try:
        assert isinstance(read_items(data[:at] + junk + data[at + len(junk) :]), dict)
    except ValueError as error:
        assert str(error)


def test_a_model_is_fine_tuned(tmp_path):
    folder = write_folder(tmp_path / "firefox", firefox_files(Shape(vocabularies=2, tables=2, pieces=400)))
    taught = GERMAN | {"Vielen Dank.": "Thank you."}
    (tmp_path / "text.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in taught.items()), "utf-8")
    stage = 'kind = "train"\nsteps = 40\nwarmup_steps = 5\nlearning_rate = 2e-3\ndropout = 0.0'
    (tmp_path / "recipe.toml").write_text(f'base = "{folder}"\n[[stage]]\n{stage}\n')
    options = ["--train", "text", "--dev", "text", "--out", "tuned", "--device", "cpu"]
    subprocess.run([sys.executable, "-m", "tolka_train", "run", "recipe.toml", *options], cwd=tmp_path, check=True)
    with Translator(tmp_path / "tuned/bundle", 1) as translator:
        assert [result.text for result in translator.translate(list(taught), "de", "en")] == list(taught.values())
