"""The source `auto`."""

import pytest

from tolka import InputError

FRENCH = "Nous habitons une petite maison au bord de la mer."


@pytest.mark.parametrize(
    "text",
    ["Hi", "OK", "test", "Save", "Hello", "No comment", "Soy.", "Nice!", "Menu", "lol", "Pizza time", "42", "🙂"],
)
def test_short_english_is_not_exotic(translator, text):
    assert translator.detect([text], "de")[0].language == "en"


@pytest.mark.parametrize(
    ("text", "language"),
    [
        (FRENCH, "fr"),
        ("Merci beaucoup", "fr"),
        ("Où est la gare ?", "fr"),
        ("Je me sens stupide.", "fr"),
        ("Спасибо", "ru"),
        ("Guten Morgen", "de"),
        ("¿Dónde está la estación?", "es"),
        ("Доброе утро, как дела?", "ru"),
        ("今日は雨です。", "ja"),
        ("Voir https://example.org/the/english/words/of/an/address pour les détails", "fr"),
    ],
)
def test_other_languages_are_known(translator, text, language):
    assert translator.detect([text])[0].language == language


def test_a_language_with_no_model_is_refused(translator):
    with pytest.raises(InputError, match="'fr' → 'de' is not installed"):
        translator.translate([FRENCH], "auto", "de")


def test_a_stated_source_wins(translator):
    assert translator.translate([FRENCH], "en", "de")[0].detected is None


def test_each_text_has_its_own_language_and_the_target_stays(translator):
    german = "<p>Wir wohnen in einem kleinen Haus am Meer &#38; sind froh.</p>"
    results = translator.translate([german, "We live in a small house by the sea."], "auto", "de_DE", format="html")
    assert [result.detected.language for result in results] == ["de", "en"]
    assert results[0].text == german and results[1].text.startswith("Wir ")


def test_each_paragraph_has_its_own_language(translator, tmp_path):
    german = "Sehr geehrte Damen und Herren, anbei finden Sie die Nachricht unseres Kunden aus London.\n" * 2
    (tmp_path / "in.txt").write_text(text := german + "The house is wonderful.\n")
    assert translator.translate_file(tmp_path / "in.txt", tmp_path / "out.txt", "auto", "de") == []
    (result,) = translator.translate([text], "auto", "de")
    assert (tmp_path / "out.txt").read_text() == result.text == german + "Das Haus ist wunderbar.\n"


@pytest.mark.parametrize("stranger", ["Giovanni Rossi", FRENCH, "今日は雨です。"])
def test_a_text_with_no_model_comes_back_with_a_warning_and_the_others_are_served(translator, stranger):
    house, other = translator.translate(["The house is wonderful.", stranger], "auto", "de")
    assert (house.text, house.warnings) == ("Das Haus ist wunderbar.", ())
    assert (other.text, other.faults) == (stranger, ("untranslated",))
    assert f"run: tolka pull {other.detected.language}-en" in other.warnings[0]


def test_a_foreign_name_alone_is_not_refused(translator):
    assert translator.translate(["Giovanni Rossi"], "auto", "de")[0].text == "Giovanni Rossi"
