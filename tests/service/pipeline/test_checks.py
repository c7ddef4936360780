"""`tolka.check`: what is a fault in any translation, and what is none."""

import pytest
from babel import numbers
from hypothesis import given
from hypothesis import strategies as st

import tolka
from tolka.pipeline.repeats import _REPEAT, repeated

HOME = "We came home late, and then we all ate and went to bed."
CASES = [
    ("pickle", "Gurke Gurke", "de", "loop"),
    ("It is very, very cold.", "Es ist sehr, sehr kalt.", "de", None),
    ("People came.", "Orang-orang datang.", "id", None),
    ("Nice.", "Das Hotel liegt sehr zentral und das Personal ist nett.", "de", "invented"),
    (HOME, "Wir kamen spät.", "de", "dropped"),
    (HOME, "Wir kamen spät nach Hause, und dann aßen wir alle", "de", "dropped"),
    (HOME, "ዘግይተን ወደ ቤት መጣን፣ ከዚያም በልተን ተኛን።", "am", None),
    (HOME, "我们很晚回家，然后吃饭睡觉。", "zh", None),
    (HOME, "我们很晚回家", "zh", "dropped"),
    (HOME, HOME, "sw", "untranslated"),
    ("Nobody knows the answer.", "No one knows this answer.", "de", "untranslated"),
    ("It costs 1,250.5 euros.", "Es kostet 1 250,50 Euro.", "de", None),
    ("It costs $1,250.50.", "Es kostet $1,250,50.", "de", "number"),
    ("It costs 1.5 euros.", "Es kostet 15 Euro.", "de", "number"),
    ("It weighs 0.05 kg.", "Es wiegt 0,5 kg.", "de", "number"),
    ("Take bus 12 or 21.", "Nimm Bus 12 oder 12.", "de", "number"),
    ("He has 3 dogs and came 2nd.", "Er hat drei Hunde und wurde Zweiter.", "de", None),
    ("We meet at 5 pm on 2024-05-06.", "Wir treffen uns am 6.5.2024 um 17:00 Uhr.", "de", None),
    ("It leaves at 9:45 pm.", "Er fährt um 9:45 Uhr.", "de", "number"),
    ("It leaves at 9:45 pm.", "Er fährt um 9:45 Uhr abends.", "de", None),
    ("It leaves at 9:45 am.", "Er fährt um 21:45 Uhr.", "de", "number"),
    ("In the 1970s, 5,000,000 left.", "In den 70ern gingen 5 Millionen.", "de", None),
    ("A thousand came.", "Es kamen 1000.", "de", None),
    ("Many came.", "Es kamen 1000.", "de", "number"),
    ("3 million came.", "来了300万人。", "zh", None),
    ("3 million came.", "来了3万人。", "zh", "number"),
    ("350 million came.", "3億5000万人が来た。", "ja", None),
    ("3 million came.", "३० लाख लोग आए।", "hi", None),
    ("It is 320 feet tall.", "Er ist 320 Meter hoch.", "de", "number"),
    ("It is 320 feet tall.", "Высота — 320 метров.", "ru", "number"),
    ("It is 320 feet tall.", "Высота — 320 футов.", "ru", None),
    ("It costs £38,000.", "Es kostet 38.000 $.", "de", "number"),
    ("It costs £38,000.", "Es kostet 38.000.", "de", "number"),
    ("It costs £38,000.", "Es kostet 38.000 Pfund.", "de", None),
    ("It cost £2 billion.", "Il a coûté £2 milliards de dollars.", "fr", "number"),
    ("It cost £2 billion.", "Он стоил £2 млрд долларов.", "ru", "number"),
    ("It cost $25 billion.", "Il a coûté $25 milliards de dollars.", "fr", None),
    ("It raised $1.5B.", "Il a levé 1,5 M$.", "fr", "number"),
    ("It raised $1.5B.", "Il a levé 1,5 milliard de dollars.", "fr", None),
    ("It was -5 °C.", "Es waren 5 °C.", "de", "number"),
    ("It was -5 °C.", "Es waren minus 5 °C.", "de", None),
    ("It rose by 50%.", "%50 oranında arttı.", "tr", None),
    ("Open {file} now.", "现在打开{file}。", "zh", None),
    ("Open {file} now.", "Öffne jetzt {Datei}.", "de", "span"),
    ("%s has %d files", "%d Dateien hat %s", "de", "span"),
    ("%s has %d files", "%2$d Dateien hat %1$s", "de", None),
    ("{n, plural, one {# file} other {# files}}", "{n, plural, other {#个文件}}", "zh", None),
    ("{n, plural, one {# file} other {# files}}", "{Zahl, plural, other {# Dateien}}", "de", "span"),
    ("Rename '%.20s' to '%s' in <dir>", "Benenne `%s' in `%s' um, in <Ordner>", "de", None),
    ("Click <b>here</b> now.", "Klicke jetzt <b>hier.", "de", "span"),
    ("FULL JOIN needs join conditions", "FULL JOIN には結合条件が必要です", "ja", None),
    ("Open the door.", "", "de", "empty"),
]


@pytest.mark.parametrize(("text", "translation", "target", "kind"), CASES)
def test_faults(text, translation, target, kind):
    assert {fault.kind for fault in tolka.check(text, translation, source="en", target=target)} == {kind} - {None}


def test_a_fault_names_its_quantity():
    (fault,) = tolka.check("It costs £5.", "Es kostet 5 €.", source="en", target="de")
    assert str(fault) == "a quantity is missing or changed (£5)"
    with pytest.raises(tolka.InputError, match="'xx' is not"):
        tolka.check("a", "b", source="en", target="xx")


@given(
    st.decimals(100, 10**9, places=2),
    st.sampled_from(["de", "fr", "hi", "ar", "fa", "de-CH", "ru", "bn", "ja"]),
    st.integers(1, 900),
)
def test_a_number_in_any_locales_format_is_itself_and_no_other(value, language, error):
    def faults(number):
        written = numbers.format_decimal(number, locale=language.replace("-", "_"), numbering_system="default")
        return [fault.kind for fault in tolka.check(f"{value:,} kg", f"{written} kg", "en", language)]

    assert (faults(value), faults(value + error)) == ([], ["number"])


@given(
    st.lists(
        st.sampled_from(["the", "cat", "Straße", "a", "ha", "猫", "在花园", "orang-", ", ", " ", " ", "1"]), max_size=14
    )
)
def test_the_quick_test_for_repeats_hides_no_loop(parts):
    text = "".join(parts)
    matches = [match for match in _REPEAT.finditer(text.casefold()) if sum(map(str.isalnum, match[1] or "any")) > 2]
    assert repeated(text) >= sum(len(match[0]) - len(match[1] or match[2]) for match in matches)
