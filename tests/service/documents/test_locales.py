"""Locale files: only their texts change, each in its format's own escapes."""

import pytest

from tests.support.rewriting import read, rewritten

SAMPLES = {
    "i18next.json": '{\n\t// A note\n\t"a": {"b": "«x»", "list": ["«x»", 1.50, null]},\n\t"on": true,\n}',
    "app.arb": '{"a": "«x»", "@a": {"description": "x"}}',
    "messages.json": '{"a": {"message": "«x»", "description": "x", "placeholders": {"p": {"content": "x"}}}}',
    "a.yml": "# x\na: &n «x» # x\nb: '«x»'\nc: [\"«x»\", 1, no]\ng: :x\n"
    "d: |\n  «x»\n\n  «x»\ne: *n\nf: >-\n  «x»\n  «x»\n",
    "strings.xml": """<resources xmlns:f="urn:f"><!-- x -->
<string name="a">«x» <b>«x»</b><f:g id="n">x</f:g></string>
<string name="b" translatable="false">x</string>
<string-array name="c"><item>@string/x</item><item>«x»</item></string-array>
<string name="d"><![CDATA[«x»]]></string><color name="e">x</color></resources>""",
    "a.strings": '/* x */\n"x" = "«x»";\n// x\nkey="«x»" ;',
    "a.properties": "# x\nx = «x»\n\n! x\nx\\ y:«x»\nz «x»",
}


@pytest.mark.parametrize("name", SAMPLES)
def test_only_texts_change(name):
    result, _ = rewritten(name, SAMPLES[name].encode(), lambda text: text.replace("x", "слово"))
    assert result.decode() == SAMPLES[name].replace("«x»", "«слово»")


@pytest.mark.parametrize(
    ("name", "source", "text", "expected"),
    [
        ("a.yml", "a: b", "Nein: ja", 'a: "Nein: ja"'),
        ("a.yml", "a: b", "no", 'a: "no"'),
        ("a.yml", "a: 'b'", "l'eau", "a: 'l''eau'"),
        (
            "a.xml",
            "<resources><string>b</string></resources>",
            "@l'eau & \"",
            "<resources><string>\\@l\\'eau &amp; \\\"</string></resources>",
        ),
        ("a.properties", "a=b {0}", "l'été {0}", "a=l''\\u00e9t\\u00e9 {0}"),
        ("a.properties", "a=b \\\n   c", "l'eau", "a=l'eau"),
        ("a.strings", '"a"="b";', 'x\n"y"', '"a"="x\\n\\"y\\"";'),
    ],
)
def test_escapes(name, source, text, expected):
    assert rewritten(name, source.encode(), lambda _: text)[0].decode() == expected


@pytest.mark.parametrize(
    ("name", "source", "expected"),
    [
        ("a.yml", "en:\n  a: b", "nb:\n  a: b"),
        ("a.arb", '{"@@locale": "en"}', '{"@@locale": "nb"}'),
        ("a.html", '<html lang="en" dir="rtl"><p>1</p>', '<html lang="nb" dir="ltr"><p>1</p>'),
    ],
)
def test_a_file_states_its_new_language(name, source, expected):
    assert rewritten(name, source.encode(), target="nb")[0].decode() == expected


def test_a_page_in_arabic_reads_from_right_to_left():
    assert rewritten("a.html", b"<html lang=en>", target="ar")[0] == b'<html lang="ar" dir="rtl">'


@pytest.mark.parametrize(
    ("name", "frame", "entry", "gap"),
    [
        ("a.json", "{\n  @\n}", '"a_{}": "{}"', ",\n  "),
        ("a.yml", "a:\n  @\n", "{}: {}", "\n  "),
        ("a.xml", "<resources><plurals>\n @</plurals></resources>", '<item quantity="{}">{}</item>', "\n "),
    ],
)
def test_a_plural_gains_the_targets_categories(name, frame, entry, gap):
    def file(**forms):
        return frame.replace("@", gap.join(entry.format(*each) for each in forms.items())).encode()

    source, many = file(one="a dog", other="got %d dogs"), "got %d dogs"
    assert rewritten(name, source, target="ru")[0] == file(one=many, few=many, many=many, other=many)
    assert [passage.count for passage in read(name, source, target="ru").passages()] == [21, 4, 7, 7]


@pytest.mark.parametrize(
    ("target", "singular", "expected"),
    [
        ("ru", "%d dog", ["%d dog", "%d dogs", "%d dogs"]),
        ("ru", "a dog", ["%d dogs"] * 3),
        ("ja", "%d dog", ["%d dogs"]),
        ("de", "a dog", ["a dog", "%d dogs"]),
    ],
)
def test_po_has_a_right_singular(target, singular, expected):
    source = f'msgid "{singular}"\nmsgid_plural "%d dogs"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    assert rewritten("a.po", source.encode(), target=target)[1] == expected


def test_po_moves_to_utf8_when_its_charset_lacks_a_letter():
    source = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=ISO-8859-1\\n"\n\nmsgid "café"\nmsgstr ""\n'
    result = rewritten("a.po", source.encode("cp1252"), lambda _: "кафе", target="ru")[0].decode()
    assert "charset=UTF-8" in result and result.endswith('#, fuzzy\nmsgid "café"\nmsgstr "кафе"\n')


def test_xliff_2():
    source = """<xliff version="2.0" srcLang="en"><file>
<unit id="a"><segment>
<source>a <pc id="1">b</pc><ph id="2"/></source>
</segment></unit><unit translate="no"><segment><source>c</source></segment></unit></file></xliff>"""
    note = "<notes><note>tolka: confidence 1.00</note></notes>"
    assert rewritten("a.xlf", source.encode(), str.upper)[0].decode() == (
        source.replace('"en"', '"en" trgLang="de"')
        .replace(
            "<segment>",
            note + '<segment state="translated" subState="tolka:needs-review">',
            1,
        )
        .replace("</source>", '</source>\n<target>A <pc id="1">B</pc><ph id="2"/></target>', 1)
    )
