"""Strings from software, tags within words, and hard-wrapped prose."""

import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.samples import many_sentences
from tests.support.scripted import careless, scripted
from tolka.documents import html
from tolka.pipeline.passage import Passage

PARTS = [
    "E&xit",
    "_Save",
    "%s",
    "%d",
    "**a b**",
    "[b]c[/b]",
    "{\\i1}d{\\i0}",
    "isn\\'t",
    "so\xadft",
    "$x^2$",
    "the door",
]
PARTS += [
    "{n, plural, one {# dog} other {# dogs}}",
    "{g, select, a {He} other {{n} went}}",
    "{",
    "}",
    "\n",
    ". ",
    "[",
    "'",
]


@given(st.lists(st.sampled_from(PARTS), max_size=8).map(" ".join), st.booleans(), st.randoms(use_true_random=False))
def test_notation_survives_any_model(translator, text, positional, rng):
    passage = Passage([text], wrapped=True, positional=positional, count=7)
    if "other" not in text:  # ICU's branches take in the words around them.
        assert (
            scripted(translator, passage, str, in_order=True, repair=False).text.replace("\xad", "").split()
            == text.replace("\xad", "").split()
        )
    result = scripted(translator, passage, careless(rng)).text
    assert result.count("{") - result.count("}") == text.count("{") - text.count("}")
    assert all(result.count(kept) == text.count(kept) for kept in ("[b]", "[/b]", "plural,", "select,")), (text, result)


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("Re&start now", "Restart now"),
        ("Pre_ferences", "Preferences"),
        ("Call AT&T", "Call AT&T"),
        ("Play rock&roll", "Play rock&roll"),
        ("Set file_name", "Set file_name"),
        ("Pay $1 million or $10 now", "Pay $1 million or $10 now"),
        ("Pay $5 and $6 now", "Pay X1 and X2 now"),
        ("Use --dry-run or :name", "Use X1 or X2"),
        ("A \\textbf{red} door \\ref{a}", "A red door X1"),
    ],
)
def test_what_the_model_reads(translator, text, read):
    prompts = []
    scripted(translator, text, lambda prompt: prompts.append(prompt) or prompt, repair=False)
    assert prompts == [read]


def test_printf_arguments_are_numbered_or_keep_their_order(translator):
    def answer(prompt):
        return (
            re.sub(r"(\w+) has (\w+) files", r"\2 Dateien hat \1", prompt)
            .replace("has", "hat")
            .replace("files", "Dateien")
        )

    assert scripted(translator, Passage(["%s has %d files"], positional=True), answer).text == "%2$d Dateien hat %1$s"
    assert scripted(translator, Passage(["%s has %d"], positional=True), answer).text == "%s hat %d"
    assert scripted(translator, "%s has %d files", answer).text == "%s hat %d Dateien"


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("Water is H<sub>2</sub>O.", r"Wasser ist H<sub>2</sub>O\.$"),
        ("It is 10<sup>-6</sup> of the house.", r" 10<sup>-6</sup> "),
        ("<b>T</b>he door is red.", r"^<b>D</b>ie Tür"),
        ("The door is red.<sup><a>[1]</a></sup> The dog is small.", r"rot\.<sup><a>\[1\]</a></sup> Der Hund"),
        ("The door<sup>12</sup> is red.", r"Tür<sup>12</sup> ist"),
    ],
)
def test_a_tag_within_a_word_stays_on_its_characters(translator, text, pattern):
    assert re.search(pattern, translator.translate([text], "en", "de", format="html")[0].text)


def test_a_tag_does_not_part_a_contraction(translator):
    result = scripted(translator, html.passage("a b <b>c</b> d"), lambda _: "didn't go", in_order=True, repair=False)
    assert "didn't" in result.text


def test_terms_match_across_forms_and_one_that_maps_to_itself_keeps_its_case(translator):
    glossary = {"user's guide": "Handbuch", "café": "Bistro", "npm": "npm", "iPhone": "iPhone"}
    texts = ["Read the user’s guide.", "The cafe\u0301 is shut.", "npm is slow.", "BUY THE IPHONE NOW"]
    results = translator.translate(texts, "en", "de", glossary=glossary | {"iphone": "iPhone"})
    assert [term in result.text for term, result in zip(glossary.values(), results, strict=True)] == [True] * 4


@pytest.mark.parametrize("width", [24, 45, 72])
def test_wrapped_prose_is_translated_as_if_it_were_not(translator, width):
    texts = many_sentences(12, seed=width)
    wrapped = [textwrap.fill(text.replace("Anna", "she").replace("Friday", "that"), width) for text in texts]
    results = translator.translate([*wrapped, *(text.replace("\n", " ") for text in wrapped)], "en", "de")
    for text, result, whole in zip(wrapped, results, results[12:], strict=False):
        assert result.text.split() == whole.text.split() and result.text.count("\n") == text.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        "red apples and pears\ngreen beans",
        "Dear Mr Weber,\nthank you very much for the long letter that you sent.",
        "A short title\nThe door is red.",
    ],
)
def test_lines_that_are_not_wrapped_stay_apart(translator, text):
    whole, *lines = translator.translate([text, *text.split("\n")], "en", "de")
    assert whole.text == "\n".join(line.text for line in lines)


def test_a_foreign_sentence_is_kept_with_a_warning(translator):
    text = "Thank you. Der Aufzug ist kaputt. Лифт сегодня не работает."
    (result,) = translator.translate([text], "en", "fr")
    assert result.text.endswith(text[10:]) and "Thank" not in result.text and result.faults == ("foreign", "foreign")
