import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.samples import many_sentences
from tests.support.scripted import scripted
from tolka import InputError, Translator
from tolka.pipeline.segments import split

PARTS = [
    "Word",
    "go",
    "Dr.",
    "3.5",
    ". ",
    "! ",
    ", ",
    " ",
    "\n",
    "\r\n",
    "\t",
    "\u00a0",
    "\u2028",
    "🎂",
    "水",
    '"',
    "(",
]
TEXTS = st.one_of(st.text(), st.lists(st.sampled_from(PARTS), max_size=80).map("".join))


def sentences(text, limit):
    return [text[start:end] for start, end in split(text, "en", lambda part: len(part) <= limit)]


@given(TEXTS, st.integers(1, 40))
def test_splitting_loses_no_word_and_keeps_to_the_limit(text, limit):
    ranges = split(text, "en", lambda part: len(part) <= limit)
    bounds = [0, *(bound for each in ranges for bound in each), len(text)]
    assert bounds == sorted(bounds)
    gaps = " ".join(text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True))
    assert not any(word.isalpha() for word in re.findall(r"\w+", gaps))
    for source in sentences(text, limit):
        assert len(source) <= limit and source.splitlines() == [source.strip()]


@pytest.mark.parametrize(
    ("text", "limit", "expected"),
    [
        ("Dr. Weber paid 3.5 euros.  Why?", 99, ["Dr. Weber paid 3.5 euros.", "Why?"]),
        ("we came home late, and then we all ate", 25, ["we came home late,", "and then we all ate"]),
        ("one two three four", 10, ["one two", "three four"]),
        ("name\tprice\n12\t--", 99, ["name", "price"]),
        ("- Ask Yahoo!Mail for it", 99, ["Ask Yahoo!Mail for it"]),
    ],
)
def test_where_text_is_split(text, limit, expected):
    assert sentences(text, limit) == expected


@pytest.mark.parametrize(("target", "word"), [("de", "Haus"), ("fr", "maison"), ("ro", "Casa")])
def test_the_default_model_translates(translator, target, word):
    (result,) = translator.translate(["The house is wonderful."], source="en", target=target)
    assert word in result.text and not result.warnings


@pytest.mark.parametrize("kept", ["https://example.org/night", "{place}", "help@example.org"])
def test_a_sentence_may_end_in_protected_text(translator, kept):
    sources = [f"Please book three days ahead at {kept}.", "Bikes go free."]
    (result,) = translator.translate([" ".join(sources)], "en", "de", by_sentence=True)
    assert [each.source for each in result.sentences if each.source] == sources


def test_white_space_survives(translator):
    first, second, both = translator.translate(
        ["The water is cold.", "We are leaving.", "  The water is cold.   We are leaving.\r\n\r\n\tWe are leaving. \n"],
        "en",
        "de",
    )
    assert both.text == f"  {first.text}   {second.text}\r\n\r\n\t{second.text} \n"


def test_text_without_words_is_unchanged(translator):
    texts = [
        "",
        " ",
        "\n",
        "...",
        "§",
        "0.5",
        "🎉🎉",
        "2024-05-06T10:00:00Z",
        "{name}",
        "https://example.org/a",
        "Привет",
    ]
    assert [result.text for result in translator.translate(texts, "en", "de")] == texts
    assert translator.translate([], "en", "de") == []


def test_an_over_long_sentence_is_translated_to_its_end(translator):
    text = ", and ".join(sentence[:-1].lower() for sentence in many_sentences(40)) + ", and at last the dog slept."
    (result,) = translator.translate([text], "en", "de")
    assert "Hund" in result.text[-40:] and len(result.text) > 0.8 * len(text)


def test_alternatives_differ_and_keep_the_layout(translator):
    (result,) = translator.translate([" The weather is nice today.\n"], "en", "de", alternatives=3)
    assert len({result.text, *result.alternatives}) == 4
    assert all(re.fullmatch(r" \S.*\S\n", text) for text in result.alternatives)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("Hello", "en", "de"), "list of strings"),
        (([b"Hello"], "en", "de"), "not bytes"),
        ((["a\ud800"], "en", "de"), "surrogate"),
        ((["Hello"], "de", "en"), "'de' → 'en' is not installed"),
        ((["Hello"], "en", "de", 0), "beam"),
    ],
)
def test_bad_arguments_are_named(translator, arguments, message):
    with pytest.raises(InputError, match=message):
        translator.translate(*arguments)


def test_a_long_line_is_split_as_its_parts_are():
    texts = [f'Dr. Weber said: "{text}" {text}' for text in many_sentences(300)]
    assert sentences(" ".join(texts), 999) == [sentence for text in texts for sentence in sentences(text, 999)]
    assert sentences("今日は雨です。" * 2000, 999) == ["今日は雨です。"] * 2000


def test_flags_come_back_whole(translator):
    flags = "🇩🇪🇫🇷🇯" * 99
    assert translator.translate([f"{flags} Thank you."], "en", "fr")[0].text.startswith(f"{flags} ")


def test_a_sentences_repairs_are_bounded(translator):
    prompts, words = [], [*"abcdefghij"] * 3

    def loop(prompt):
        prompts.append(prompt)
        return "immer wieder " * 40

    result = scripted(translator, " ".join(words), loop)
    assert result.text == " ".join(words) and result.faults and len(prompts) < 20


def test_invented_text_is_withheld_even_without_repairs():
    with Translator(device="cpu", repair=False) as translator:
        results = translator.translate(texts := ["We loved this hotel.", "I hated this hotel."], "en", "de")
    assert [(result.text, result.faults) for result in results] == [(text, ("invented",)) for text in texts]
