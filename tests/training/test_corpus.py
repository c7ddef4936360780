"""Corpora and recipes, as people save them."""

import gzip
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.paths import RECIPES
from tests.support.samples import many_sentences
from tests.support.tiny import tiny_model
from tolka import InputError
from tolka_models.tokenizer import Pair
from tolka_train.buckets import bucket
from tolka_train.corpus import find_corpora
from tolka_train.examples import Examples
from tolka_train.recipe_file import read_recipe

PAIRS = [Pair(source="en", target="de")]
EXPECTED = [("the door", "die Tür"), ("", ""), ("one\u2028two", "eins zwei")]


def corpus(folder, files):
    for name, data in files.items():
        (folder / name).write_bytes(data)
    (found,) = find_corpora([str(folder / "text")], PAIRS)
    return found


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("tabbed", [False, True])
def test_every_way_of_saving_reads_the_same(tmp_path, suffix, encoding, newline, tabbed):
    sides = (
        {"tsv": map("\t".join, EXPECTED)}
        if tabbed
        else dict(zip(("en", "de"), zip(*EXPECTED, strict=True), strict=True))
    )
    pack = gzip.compress if suffix else bytes
    files = {f"text.{name}{suffix}": pack(newline.join(lines).encode(encoding)) for name, lines in sides.items()}
    assert list(corpus(tmp_path, files)) == EXPECTED


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"text.en": b"a\nb\nc\n", "text.de": b"a\nb\n"}, r"text.de ends after line 2, but .*text.en has a line 3"),
        ({"text.en": b"a\nb\n", "text.de": "a\nTür\n".encode("cp1252")}, "text.de: line 2 is not UTF-8"),
        ({"text.en": "a\n".encode("utf-16-le"), "text.de": b"a\n"}, "text.en: line 1 is not UTF-8"),
        ({"text.en": b"a\rb\r", "text.de": b"a\rb\r"}, "text.en: line 1 has a carriage return"),
        ({"text.tsv": b"a\tb\nc\n"}, "text.tsv: line 2 has 1 tab-separated"),
        ({"text.tsv": b"a\tb\tc\n"}, "text.tsv: line 1 has 3 tab-separated"),
        ({"text.tsv.gz": gzip.compress(b"a\tb\n")[:-9]}, "text.tsv.gz is damaged"),
        ({"text.tsv": b""}, "text.tsv is empty"),
        ({"text.en": b"a\n"}, "No corpus at"),
    ],
)
def test_a_bad_corpus_is_named_by_file_and_line(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        corpus(tmp_path, files).count()


@pytest.mark.parametrize(
    ("line", "pair"),
    [
        ('"say ""no"" twice"\tsag nein', ('say "no" twice', "sag nein")),
        ('"the door"\t"die Tür"', ("the door", "die Tür")),
        ('"No."\t„Nein.“', ('"No."', "„Nein.“")),
        ('"No," she said\t"Nein", sagte sie', ('"No," she said', '"Nein", sagte sie')),
    ],
)
def test_a_spreadsheets_quotes_are_undone_and_the_texts_own_kept(tmp_path, line, pair):
    assert list(corpus(tmp_path, {"text.tsv": line.encode()})) == [pair]


def test_dropped_pairs_are_counted(tmp_path):
    lines = ["Anna\tAnna", "\tAnna", "", "Anna\t" + "boat " * 30]
    examples = Examples([corpus(tmp_path, {"text.tsv": "\n".join(lines).encode()})], tiny_model().tokenizer(), 20)
    assert (examples.count, examples.dropped) == (1, {"empty": 2, "too long": 1})


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    lines = map("\t".join, zip(many_sentences(150, 1), many_sentences(150, 2), strict=True))
    found = corpus(tmp_path_factory.mktemp("text"), {"text.tsv": "\n".join(lines).encode()})
    return Examples([found], tiny_model().tokenizer(), 256)


@given(st.integers(1, 3000))
def test_batches_hold_each_pair_once_within_the_budget(examples, budget):
    groups = examples.group(np.arange(examples.count), budget)
    assert sorted(np.concatenate(groups)) == list(range(150))
    for group in groups:
        batch = examples.batch(group, "cpu")
        assert len(group) == 1 or max(batch.source.numel(), batch.target.numel()) <= budget
        assert (batch.target == 1).sum() == len(group)
        real = batch.target[:, 1:] >= 0
        assert batch.previous[:, 1:].equal(batch.target[:, :-1].where(real, -1))


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*.toml")), ids=lambda path: path.name)
def test_our_recipes_read_with_a_byte_order_mark_and_crlf(path, tmp_path):
    (tmp_path / "saved.toml").write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert read_recipe(tmp_path / "saved.toml") == read_recipe(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cluster_every =", "cluster_evry =", "stage.cluster_evry: unknown key"),
        ("heads =", "head =", "architecture.head: unknown key"),
        ("learning_rate = 2e-3", "learning_rate = -1", "stage.learning_rate: Input should be greater"),
        ("source =", "sauce =", "sauce: unknown key"),
    ],
)
def test_a_bad_recipe_is_named_by_file_and_line(tmp_path, old, new, message):
    text = (RECIPES / "toy-pvq.toml").read_text().replace(old, new)
    (tmp_path / "mine.toml").write_text(text)
    line = text[: text.index(new)].count("\n") + 1
    with pytest.raises(InputError, match=f"mine.toml: line {line}: {message}"):
        read_recipe(tmp_path / "mine.toml")


def test_batches_have_few_shapes(examples):
    batches = [examples.batch(indices, "cpu") for indices in islice(examples.batches(600, [0]), 300)]
    lengths = {batch.source.shape[1] for batch in batches}
    assert lengths == set(bucket([*lengths])) and len(lengths) < len(set(examples.sources.lengths())) / 5


@given(st.integers(1, 10**6))
def test_a_bucket_adds_under_a_quarter(size):
    assert size <= bucket(size) == bucket(bucket(size)) < 1.25 * size
