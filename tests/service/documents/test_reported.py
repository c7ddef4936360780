"""Small model-written files of the kinds that have come back damaged, each with what must hold."""

import re
import subprocess
import zipfile
from pathlib import Path
from shutil import which

import pytest

from tolka import InputError

FILES = Path(__file__).parent / "reported"
# What stays as it is, and patterns that the result must have.
RIGHT = {
    "loc.json": (['"welcome": "', '"enabled": true'], ["Haus", "Tür"]),
    "loc.yml": (["  welcome: "], ["^de:", "Tür"]),
    "strings.xml": (['<string name="hi">'], ["Tür"]),
    "shop.csv": (["id,name,price,comment", ",1299.50,"], ["Stuhl", '"Sehr gut, ']),
    "sub.ass": (["Dialogue: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,"], ["Tür"]),
    "page.mdx": (['import Tabs from "@theme/Tabs";', "sidebar_position: 2", "open(door)"], []),
    "octal.po": ([r'msgstr "\033[1mFett\033[0m"', r"caf\303\251"], [r'Glocke\\a"']),
    "escapes.po": ([r'msgstr "\033[1mFertig\033[0m\a"', '#~| msgid "Older"'], []),
    "fmt.po": (['"translator-credits"\nmsgstr ""'], [r"%2\$d Dateien von %1\$s", "neue Nachrichten}"]),
    "en.po": ([], ["Language: de", "Öffnen Sie die Tür", "Schließen Sie die Tür"]),
    "nospace.po": ([], ["Tür"]),
    "latin.po": (["ISO-8859-1"], ["Café ist geöffnet"]),
    "latin.html": (["iso-8859-1"], ["Café ist geöffnet"]),
    "u16.txt": ([], ["^Öffnen"]),
    "copy.xlf": ([], ['target-language="de"', "Tür.</target>"]),
    "angular-icu.xlf": (
        [],
        [r'=1 \{vor einer Minute\} other \{Vor <x id="INTERPOLATION"/> Minuten\}', r"female \{Sie"],
    ),
    "yt.vtt": (["<00:00:01.700>"], ["(?s)Haus.*Tür"]),
    "split.srt": (["JOHN: ", "MARY: "], [r"sollten\n\n2\n.*\n.+\n\n3\n.*\n.*zurückgeben\."]),
    "foot.md": (["\n[^1]: ", "\n[^2]: "], [r"blau\.\[\^1\]", "zweite"]),
    "admon.md": ([":::tip\n", "\n:::\n", "::: warning "], ['^!!! note "Lesen.*"\n    Der Server', "\n\n    Öffnen"]),
    "short.md": (
        ["{{% note %}}\n", "    print(item)", '({{< ref "guide.md" >}})', " {#start}", "[[Main Page]]", "[TOC]"],
        ["\n: Die"],
    ),
    "math.md": ([r"$a_1 + b_2 = c \cdot d$", "\\text{where the sum is small}\n$$"], ["Fläche"]),
    "front.md": (["draft: true\n---\n"], ["title: Mein"]),
    "front2.md": (["draft: true\n---"], ["title: Mein"]),
    "nbsp.md": ([], [r"^\xa0\nDie Katze \w+\.\nEs ist rot\.\n$"]),
    "anchor.md": (["](#getting-started)"], ['# \\w+<a id="getting-started"></a>']),
    "attr.html": (
        ["Keep this ", '<p lang="fr">Bonjour le monde.'],
        [
            'lang="de"',
            'content="Ein kleines',
            'alt="Eine',
            '"Ihr Name"',
            'value="Senden',
            "Schaltfläche <button>",
            "aber",
        ],
    ),
    "cdata.xhtml": ([], ["<p>Wenn a &gt; b"]),
    "sup.docx": ([], [r"80 m<sup>2<", r"H<sub>2<>O", r"10<sup>6<", r"Untersuchung<sup>12<"]),
    "fields.docx": (["«First name»"], ["E<noBreakHyphen>Mail", "<>, willkommen"]),
    "wrap.txt": ([], [r"^Wir wollten das Haus\s+nicht verlassen[^\n]*\n[^\n]*gehen\.\n$"]),
}


def shown(path):
    """Word's XML as its text, with a sign for each change of look."""
    if path.read_bytes().startswith(b"PK"):
        text = zipfile.ZipFile(path).read("word/document.xml").decode()
        text = re.sub(r'<w:vertAlign w:val="(su.)[^>]*>|<w:(noBreakHyphen)/>', r"‹\1\2›", text)
        text = re.sub(r"</w:r>(</w:fldSimple>)?(<w:r>)?(?=<w:t)", "‹›", text)
        return re.sub("<[^>]*>", "", text).translate(str.maketrans("‹›", "<>"))
    return path.read_text("cp1252" if "latin" in path.name else "utf-8", "replace")


@pytest.mark.parametrize("name", RIGHT)
def test_it_comes_back_right(translator, tmp_path, name):
    assert translator.translate_file(FILES / name, tmp_path / name, "en", "de") == []
    (kept, patterns), source, result = RIGHT[name], shown(FILES / name), shown(tmp_path / name)
    assert [result.count(each) for each in kept] == [source.count(each) or None for each in kept], result
    assert [pattern for pattern in patterns if not re.search(pattern, result)] == [], result
    if name.endswith(".po") and name != "escapes.po" and which("msgfmt"):
        subprocess.run(["msgfmt", "-c", "--use-fuzzy", "-o", "-", tmp_path / name], check=True, stdout=subprocess.PIPE)


@pytest.mark.parametrize(("name", "cause"), [("dash.srt", "line 6"), ("srclang.xlf", "source language is fr")])
def test_it_is_refused_with_its_cause(translator, tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        translator.translate_file(FILES / name, tmp_path / name, "en", "de")


def test_plain_text(translator, tmp_path):
    def translate(name, source="en", **options):
        translator.translate_file(FILES / name, tmp_path / name, source, "de", **options)
        return (tmp_path / name).read_text("utf-8")

    assert translate("base64.txt") == (FILES / "base64.txt").read_text()
    assert translate("mixed.txt", "auto").endswith("London.\nDie Lieferung ist verspätet.\n")
    lines = translator.translate((FILES / "wrap.txt").read_text().splitlines(keepends=True), "en", "de")
    assert translate("wrap.txt", format="text") == "".join(line.text for line in lines)
