"""Text comes back whole. probes.jsonl holds model-written inputs of the kinds that users report as broken."""

import json
import re
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.scripted import careless, scripted
from tolka import InputError, Translator
from tolka.documents import html
from tolka.documents.elements import VOID
from tolka.pipeline.glossary_files import read_terms

PROBES = [json.loads(line) for line in (Path(__file__).parent / "probes.jsonl").read_text("utf-8").splitlines()]
PROBES += [
    {"q": " ".join(f"Crate {n} holds apples." for n in range(101, 201)), "numbers": True, "lacks": ["holds"]},
    {"q": " and ".join(f"we packed box {n}" for n in range(101, 251)) + " and", "numbers": True, "has": ["und"]},
    {"q": "Open the window. Oil is dear. Doctors help.", "has": ["^Öffne", "Öl", "Ärzte"]},
    {"q": "My sister has a good heart.", "target": "fr", "has": ["sœur|soeur", "cœur|coeur"]},
    {"q": "Mr Başak has many countries and cities.", "target": "ro", "keep": ["Başak"], "has": ["țări și"]},
    {"q": "Do NOT OPEN the red door.", "has": ["NICHT", "rote Tür"], "lacks": ["OPEN"]},
    {"q": "NATO IS MEETING IN PARIS TODAY, SEE https://a.org/Now", "keep": ["https://a.org/Now"], "has": ["HEUTE"]},
    {"q": "translate English to French: The house is big.", "has": ["Französisch", "Haus"]},
    {"q": "summarize: The house is big.", "has": [r"^\w.*: Das Haus"]},
    {"q": "Das Haus ist schon ganz deutsch und groß.", "unchanged": True},
    {"q": "Even if it's just for decoration.", "has": ["Deko"], "lacks": ["Frühstück"]},
    {"q": '"How do we know that? Anyway, he is not the sheriff here."', "has": ["wissen", "Sheriff"]},
    {"q": "Save as…", "has": ["als…$"]},
    {"q": "Write </s> or <extra_id_0> after <pad> now.", "keep": ["</s>", "<extra_id_0>", "<pad>"], "has": ["oder"]},
    {"q": "The flat has 40 m² and costs ½ of ${price}.", "keep": ["m²", "½", "${price}"], "has": ["Wohnung"]},
    {"q": "Ask @anna about red_door.py and #greengarden.", "keep": ["@anna", "red_door.py", "#greengarden"]},
    {"q": "We eat jalapeño in São Paulo™ today", "keep": ["São Paulo™"], "has": ["[Jj]alapeño", "[Hh]eute"]},
    {"q": "Delete %d files and {count} folders?", "has": ["%d Dateien", "{count} Ordner"]},
    {
        "q": "Open the Control Room.",
        "glossary": {"control room": "Ölwarte <1>", "room": "X"},
        "has": ["Ölwarte <1>"],
    },
    {"q": "<p>a cat</p>", "format": "html", "glossary": {"cat": "<img src=x>"}, "tags": True, "has": ["&lt;img"]},
    {"q": '<a href="a">Garden</a><a href="b">Kitchen</a>', "format": "html", "has": [">Garten<", ">Küche<"]},
    {
        "q": '<P CLASS=x>She has <a href="?a=1&amp;b">bought <b>a new car</b></a>.<br/>It is <i>blue</i>.',
        "format": "html",
        "tags": True,
        "has": ["<b>ein neues Auto</b>", "<i>blau</i>", "^<P CLASS=x>"],
    },
    {"q": "The <b>red</b> car is <u>fast</u>.", "target": "fr", "format": "html", "has": ["voiture <b>rouge</b>"]},
    {
        "q": '<script>a<b && "The door"</script><p class="x notranslate">The door<p>The door',
        "format": "html",
        "keep": ['<script>a<b && "The door"</script><p class="x notranslate">The door<p>'],
        "has": ["Tür$"],
    },
]


class Nesting(HTMLParser):
    """The tags of some HTML, and how many of its end tags were misplaced."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.open, self.misplaced = Counter(), [], 0
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags[self.get_starttag_text()] += 1
        self.open += [tag] * (tag not in VOID)

    def handle_startendtag(self, tag, attrs):
        self.tags[self.get_starttag_text()] += 1

    def handle_comment(self, data):
        self.tags[data] += 1

    def handle_endtag(self, tag):
        self.tags[tag] += 1
        self.misplaced += not self.open or self.open.pop() != tag


def assert_same_tags(source, result):
    ours, theirs = Nesting(source), Nesting(result)
    assert theirs.tags == ours.tags and theirs.misplaced == 0


def layout(text):
    return [(re.match(r"\s*", line)[0], re.search(r"\s*\Z", line)[0]) for line in text.split("\n")]


def numbers(text):
    return sorted(re.sub(r"\D", "", number) for number in re.findall(r"\d+(?:[.,]\d+)*", text))


@pytest.fixture(scope="module")
def student():
    with Translator("tolka-fast-en-de", device="cpu") as translator:
        yield translator


@pytest.mark.parametrize("probe", PROBES, ids=lambda probe: probe["q"][:30])
def test_probe(translator, probe):
    assert_holds(translator, probe)


@pytest.mark.parametrize("probe", [each for each in PROBES if "target" not in each], ids=lambda probe: probe["q"][:30])
def test_probe_on_the_student(student, probe, request):
    if probe["q"].startswith(("translate English to French:", "Save as…")):
        request.applymarker(
            pytest.mark.xfail(strict=True, reason="It mistranslates these scraps, as its model card says.")
        )
    assert_holds(student, probe)


def assert_holds(translator, probe):
    source, target = probe["q"], probe.get("target", "de")
    options = {key: probe[key] for key in ("format", "glossary") if key in probe}
    text = translator.translate([source], "en", target, **options)[0].text
    assert "<unk>" not in text and "⁇" not in text
    assert all(text.count(kept) == source.count(kept) for kept in probe.get("keep", ())), text
    assert all(re.search(pattern, text) for pattern in probe.get("has", ())), text
    assert not any(re.search(pattern, text) for pattern in probe.get("lacks", ())), text
    if "unchanged" in probe:
        assert text == source
    if "max_words" in probe:
        assert 1 <= len(text.split()) <= probe["max_words"]
    if "numbers" in probe:
        assert numbers(text) == numbers(source)
    if "layout" in probe:
        assert layout(text) == layout(source)
    if "tags" in probe:
        assert_same_tags(source, text)
    if "same_text_as" in probe:
        assert re.sub("<.*?>", "", text) == translator.translate([probe["same_text_as"]], "en", target)[0].text


PROTECTED = [
    "https://a.org/x?y=1",
    "me@b.org",
    "%1$s",
    "%(n)d",
    "{day}",
    "{{a.b}}",
    "${sum}",
    "[X12X]",
    "🎂",
    "👩🏽‍🚀",
    "水",
]
PROTECTED += ["Łódź", "Dvořák", "</s>", "X2", "⁇", "\ufffc", "\ue000"]
WORDS = [
    "the",
    "red",
    "door",
    "We",
    "OPEN",
    "THE HOUSE",
    "is",
    "and",
    "12",
    "it.",
    "why?",
    "so,",
    "workspace",
    "-",
    "&",
]
SPACES = [" ", " ", " ", "  ", "\n", "\r\n", "\n\n  ", " \n\t", "\u00a0"]
TEXTS = st.lists(st.tuples(st.sampled_from(WORDS * 2 + PROTECTED), st.sampled_from(SPACES)).map("".join), max_size=25)
LEAVES = st.one_of(
    st.sampled_from(
        [f"{word} " for word in WORDS] * 2 + [*PROTECTED[:13], "a", " ", "&lt;b&gt;", "https://a.", "org/x "]
    ),
    st.sampled_from(["<br>", "<img src=a>", "<!--c-->", "<code>a <b>b</b></code>", '<i translate="no">red</i>']),
)
HTML = st.recursive(
    LEAVES,
    lambda inner: st.builds(
        lambda name, parts: f"<{name}>{''.join(parts)}</{name}>" if name else "".join(parts),
        st.sampled_from(["", "b", "i", "span", "em", "div"]),
        st.lists(inner, max_size=6),
    ),
    max_leaves=30,
)


def assert_whole(source, result):
    assert layout(result) == layout(source)
    assert {kept: result.count(kept) for kept in PROTECTED} == {kept: source.count(kept) for kept in PROTECTED}
    assert result.lower().count("projektraum") >= source.count("workspace")


@settings(max_examples=200)
@given(TEXTS.map("".join), st.randoms(use_true_random=False))
def test_layout_and_protected_spans_survive_a_careless_model(translator, text, rng):
    def answer(prompt):  # It may repeat a word that it can read, and that is no damage to a span.
        return re.sub(r"(Dvorak)(.*)", lambda match: match[1] + match[2].replace("Dvorak", ""), careless(rng)(prompt))

    result = scripted(translator, text, answer, {"workspace": "Projektraum"})
    assert_whole(text, result.text)


@settings(max_examples=300)
@given(HTML, st.randoms(use_true_random=False), st.booleans())
def test_tags_stay_nested_under_a_careless_model(translator, source, rng, repair):
    assert_same_tags(source, scripted(translator, html.passage(source), careless(rng), repair=repair).text)


@given(st.one_of(st.text(), st.text("<>/&;!-[]='\" abp\n")), st.randoms(use_true_random=False))
def test_any_string_passes_as_text_and_as_html(translator, text, rng):
    assert layout(scripted(translator, text, careless(rng)).text) == layout(text)
    assert Nesting(
        scripted(translator, html.passage(text), careless(rng)).text.replace("<![", "")
    ).tags.total() <= text.count("<")


@settings(max_examples=12)
@given(st.lists(TEXTS.map("".join), min_size=4, max_size=4), st.lists(HTML, min_size=4, max_size=4))
def test_the_real_model_keeps_layout_spans_and_tags(translator, texts, pages):
    for text, result in zip(
        texts, translator.translate(texts, "en", "de", glossary={"workspace": "Projektraum"}), strict=True
    ):
        assert_whole(text, result.text)
    for page, result in zip(pages, translator.translate(pages, "en", "de", format="html"), strict=True):
        assert_same_tags(page, result.text)


def test_a_lost_number_is_repaired_in_the_targets_format(translator):
    def answer(prompt):
        return "Es kostet X1 Euro." if "X1" in prompt else "Es kostet 12 Euro."

    result = scripted(translator, "It costs 1,250.75 euros.", answer)
    assert (result.text, result.repairs, result.warnings) == ("Es kostet 1.250,75 Euro.", ("number",), ())


def test_what_cannot_be_repaired_is_confined_and_reported(translator):
    def answer(prompt):
        return "Gurke " * 9 if "pickle" in prompt.lower() else "Wir gehen heim"

    result = scripted(translator, "We go home, pickle", answer)
    assert (result.text, result.faults) == ("Wir gehen heim, pickle", ("loop",))
    assert result.warnings == ("“pickle”: the translation repeats itself (so the source is kept)",)
    unrepaired = scripted(translator, "pickle {n}", answer, repair=False)
    assert unrepaired.text == "Gurke " * 9 + "{n}" and {"span", "loop"} <= set(unrepaired.faults)


def test_a_requests_terms_win_over_the_pairs_own():
    with Translator(glossaries={"en-de": {"dog": "Wauwau", "cat": "Mieze", "IT": "EDV"}}) as translator:
        text = "It is the dog of the cat in IT."
        (german,), (french,) = (
            translator.translate([text], "en", to, glossary={"cat": "Minka"}) for to in ("de", "fr")
        )
    assert re.findall("Wauwau|Mieze|Minka|EDV", german.text) == ["Wauwau", "Minka", "EDV"]
    assert re.findall("Wauwau|Mieze|Minka|EDV", french.text) == ["Minka"]


@pytest.mark.parametrize(
    ("data", "message"), [(b"a\tb\nc,d\n", "line 2"), (b"a\tb\na\tc", "second translation"), (b"\xe9\tb", "not UTF-8")]
)
def test_a_bad_glossary_is_named(tmp_path, data, message):
    (tmp_path / "terms.tsv").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_terms(tmp_path / "terms.tsv")


def test_a_translation_is_not_cut_off_at_the_models_longest(translator):
    text = (
        "The neighbourhood watchdog's thoughtless whistleblower, whose far-fetched paperwork outweighed the "
        "shortcomings of the shipowners, nevertheless warned the wholesale stakeholders about overdue healthcare "
        "spending, overcrowded nursing homes, childcare drawbacks, wildlife smuggling, wastewater leaks, "
        "breathtaking layoffs and a horse."
    )
    (result,) = translator.translate([text], "en", "fr")
    assert result.text.endswith("cheval.") and result.repairs == ("dropped",)
