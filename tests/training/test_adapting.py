"""`tolka-train adapt`, and the score that it goes by."""

import json

import pytest
from click.testing import CliRunner

from tests.support.firefox import Shape, firefox_files, write_folder
from tolka import Translator
from tolka_models.tokenizer import Pair
from tolka_train import adapting
from tolka_train.adapting_text import as_the_model_reads
from tolka_train.cli import main
from tolka_train.evaluation import bleu_for


@pytest.fixture(scope="module")
def adapt(tmp_path_factory):
    model = write_folder(tmp_path_factory.mktemp("base") / "de-en", firefox_files(Shape(pieces=2000)))

    def adapt(out, entries):
        (out / "a.tsv").write_text("".join(f"{source}\t{target}\n" for source, target in entries), "utf-8")
        options = ["--memory", out / "a.tsv", "--out", out, "--from", "de", "--to", "en"]
        return CliRunner().invoke(main, ["adapt", *map(str, [model, *options])])

    return adapt


def entries(target):
    words = ["Haus", "Zug", "Garten", "Kaffee", "Dank", "Katze"]
    return [(f"Das {a} ist {b} im {c}.", target) for a in words for b in words for c in words[:4]]


def test_it_learns_the_memory_and_prints_its_scores(adapt, tmp_path, monkeypatch):
    monkeypatch.setattr(adapting, "EPOCHS", 40)  # This model knows no language to build on.
    monkeypatch.setattr(adapting, "RATE", 0.05)
    done = adapt(tmp_path, entries(text := "The garden is in the train."))
    report = json.loads((tmp_path / "report.json").read_text())
    assert done.exit_code == 0 and "After: BLEU" in done.output and "no better" not in done.output
    assert report["after"]["bleu"] > report["before"]["bleu"] + 50 and report["after"]["lines"] == 14
    with Translator(tmp_path / "bundle", 1) as translator:
        assert translator.translate(["Das Zug ist Haus im Dank."], "de", "en")[0].text == text
    assert "--overwrite" in adapt(tmp_path, []).output


def test_it_says_when_it_is_no_better_and_refuses_too_few(adapt, tmp_path, monkeypatch):
    assert "there are 20" in adapt(tmp_path, entries("The house.")[:20]).output
    monkeypatch.setattr(adapting, "RATE", 1e-12)
    assert "no better" in adapt(tmp_path, entries("Qqq qq.")).output


def test_it_trains_on_what_the_model_will_read(store):
    bundle = store.open("t5-small")
    found = as_the_model_reads(
        [("&Open {file}. Do it.", "{file} ö&ffnen. Los."), ("See %s", "Siehe")], bundle, Pair(source="en", target="de")
    )
    assert list(found) == [("Open X1.", "X1 öffnen."), ("Do it.", "Los.")]


@pytest.mark.parametrize(
    ("language", "text"), [("zh", "猫在花园里睡觉"), ("ja", "猫は庭で寝ています"), ("th", "แมวนอนอยู่ในสวน")]
)
def test_bleu_counts_the_words_of_a_script_without_spaces(language, text):
    assert 50 < bleu_for(language).corpus_score([text[:-1]], [[text]]).score < 100
