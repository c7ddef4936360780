"""`tolka sync`: a project goes through add, correct, change and remove, and no correction is lost."""

import json
import shutil
import zipfile

import polib
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.office import zipped
from tests.support.paths import RELEASED
from tolka.cli import main
from tolka.documents.options import FileOptions
from tolka.pipeline.request import Translation
from tolka.sync import run
from tolka.sync.lock import Lock
from tolka.sync.project import Project


def each(frame, entry, gap="\n"):
    return lambda texts: frame.replace("@", gap.join(entry.replace("K", key).replace("V", texts[key]) for key in texts))


def docx(texts):
    return zipped({"word/document.xml": each('<w:d xmlns:w="w">@</w:d>', "<w:p><w:r><w:t>V</w:t></w:r></w:p>")(texts)})


KEYED = {
    "json": lambda texts: json.dumps({"app": texts, "on": True}, indent=2, ensure_ascii=False),
    "arb": json.dumps,
    "yml": each("en:\n  app:\n@\n  on: 1\n", "    K: V # A note"),
    "xml": each("<resources>\n@\n</resources>", '  <string name="K">V</string>'),
    "strings": each("@\n", '/* A note */\n"K" = "V";', "\n\n"),
    "properties": each("@", "K=V"),
    "po": each("@\n", '#: a.py\nmsgctxt "K"\nmsgid "V"\nmsgstr ""', "\n\n"),
    "xlf": each(
        "<xliff><file><body>\n@\n</body></file></xliff>", ' <trans-unit id="K"><source>V</source></trans-unit>'
    ),
}
PROSE = {
    "md": each("```\ncode\n```\n\n@\n", "V", "\n\n"),
    "html": each("<body>\r\n@\r\n</body>", "<p>V</p>", "\r\n"),
    "txt": each("@", "V"),
    "csv": each("id,text\n@\n", "K,V"),
    "vtt": each("WEBVTT\n\n@\n", "K\n00:01.000 --> 00:02.000\nV", "\n\n"),
}
WRITERS = KEYED | PROSE


class Site:
    """A project whose model puts its texts into capitals."""

    def __init__(self, folder, kind):
        self.folder, self.kind, self.asked = folder, kind, []
        self.source, self.target = folder / f"en.{kind}", folder / f"de.{kind}"

    def project(self):
        lock = Lock(self.folder / "lock")
        return Project(self.source, f"{self.folder}/{{lang}}.{self.kind}", "en", ["de"], FileOptions(), lock)

    def translate(self, asked, language):
        for _, passage in asked:
            items = [item.upper() if isinstance(item, str) else item for item in passage.items]
            self.asked += [item.strip() for item in passage.items if isinstance(item, str) and item.strip()]
            yield Translation(passage.write(items), items=items)

    def sync(self, texts=None, accept=False):
        if texts:
            data = (WRITERS | {"docx": docx})[self.kind](texts)
            self.source.write_bytes(data if isinstance(data, bytes) else data.encode())
        self.asked = []
        return {finding.kind for finding in run.sync(self.project(), self.translate, accept)}

    def check(self):
        return {finding.kind for finding in run.check(self.project())} - {"left over"}

    def text(self):
        data = (
            zipfile.ZipFile(self.target).read("word/document.xml") if self.kind == "docx" else self.target.read_bytes()
        )
        return data.decode()

    def edit(self, old, new):
        text = self.text()
        assert old in text
        data = text.replace(old, new).encode()
        self.target.write_bytes(zipped({"word/document.xml": data}) if self.kind == "docx" else data)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_project_through_its_life(tmp_path, kind):
    site, texts = Site(tmp_path, kind), {"a": "The door.", "b": "The cat.", "c": "The dog.", "d": "The sea."}
    assert site.sync(texts) == {"written"} and site.check() == set()
    site.edit("THE CAT.", "Die Mieze.")
    site.edit("THE SEA.", "Die See.")
    texts = {"z": "A start.", **texts, "a": "The red door.", "e": "An end."}
    site.sync(texts)
    assert site.asked == ["A start.", "The red door.", "An end."] and "THE DOOR" not in site.text()
    places = [
        site.text().index(text) for text in ("A START", "THE RED DOOR", "Die Mieze", "THE DOG", "Die See", "AN END")
    ]
    assert places == sorted(places)

    texts |= {"b": "The cats."}
    assert ("left over" if kind == "po" else "stale") in site.sync(texts) and "Die Mieze." in site.text()
    assert site.check() == ({"stale"} if kind != "po" else set())
    site.edit("Die Mieze.", "Die Miezen.")
    assert "stale" not in site.sync()

    site.sync({key: text for key, text in texts.items() if key not in "zcd"})
    assert site.asked == [] and "THE DOG" not in site.text() and "A START" not in site.text()
    assert "Die See." in site.text() and "Die Miezen." in site.text()
    site.sync(accept=True)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert site.sync() <= {"left over"} and site.check() == set()
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


STEPS = st.tuples(st.sampled_from(["put", "put", "remove", "edit", "sync"]), st.sampled_from("abcde"))


@pytest.mark.parametrize("kind", WRITERS)
@settings(max_examples=25)
@given(steps=st.lists(STEPS, min_size=4, max_size=16))
def test_no_history_loses_an_edit(tmp_path_factory, kind, steps):
    site, texts, edits = Site(tmp_path_factory.mktemp("site"), kind), {"a": "Text qq.", "k": "Text qk."}, []
    site.sync(texts)
    for number, (step, key) in enumerate([*steps, ("sync", "")]):
        if step == "put":
            texts = dict(sorted((texts | {key: f"Text {key}{chr(97 + number)}."}).items()))
        elif step == "remove":
            texts.pop(key, None)
        elif step == "edit" and (old := texts.get(key, "?").upper()) in site.text().replace("<?", ""):
            edits.append(f"Edit {number}.")
            site.edit(old, edits[-1])
        elif step == "sync":
            site.sync(texts)
    assert [site.text().count(edit) for edit in edits] == [1] * len(edits)
    assert site.check() <= {"stale"} and "written" not in site.sync()
    if not edits:
        assert site.text().count("TEXT ") == len(texts) and all(text.upper() in site.text() for text in texts.values())


@pytest.mark.parametrize("kind", ["json", "yml", "md", "txt"])
def test_what_was_there_before_the_first_run_is_a_persons(tmp_path, kind):
    site = Site(tmp_path, kind)
    site.target.write_text(WRITERS[kind]({"a": "Die Tür.", "b": "Die Katze."}).replace("en:", "de:"), "utf-8")
    before = site.text()
    assert site.sync({"a": "The door.", "b": "The cat."}) == set() and site.text() == before
    assert site.sync({"a": "A door.", "b": "The cat.", "c": "The dog."}) == {"stale", "written"}
    assert site.asked == ["The dog."] and "Die Tür." in site.text()


def test_a_persons_own_lines_and_layout_stay(tmp_path):
    site = Site(tmp_path, "md")
    site.sync({"a": "The door.", "b": "The cat."})
    site.edit("THE DOOR.\n", "THE DOOR.\n\nEin Hinweis.\n")
    site.edit("code", "Code")
    site.sync({"a": "A door.", "b": "The cat.", "c": "The dog."})
    assert site.text() == "```\nCode\n```\n\nA DOOR.\n\nEin Hinweis.\n\nTHE CAT.\n\nTHE DOG.\n"


def test_an_office_file(tmp_path):
    site = Site(tmp_path, "docx")
    site.sync({"a": "The door.", "b": "The cat."})
    site.sync({"a": "The door.", "b": "The cat.", "c": "The dog."})
    assert site.asked == ["The dog."]
    site.edit("THE CAT.", "Die Mieze.")
    assert site.sync({"a": "A door.", "b": "The cat.", "c": "The dog."}) == {"written"} and site.check() == set()
    assert site.sync({"a": "A door.", "b": "Cats.", "c": "The dog."}) == {"stale"}
    assert "A DOOR." in site.text() and "Die Mieze." in site.text()


@pytest.mark.parametrize("writes", [0, 1, 2])
def test_a_run_that_is_killed_leaves_its_files_ours(tmp_path, monkeypatch, writes):
    from tolka.sync import lock

    site, left, atomic_file = Site(tmp_path, "json"), iter(range(writes)), run.atomic_file
    site.sync({"a": "The door."})
    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        for module in (run, lock):
            patch.setattr(module, "atomic_file", lambda path: (next(left), atomic_file(path))[1])
        site.sync({"a": "A door."})
    assert site.sync({"a": "No door."}) == {"written"} and "NO DOOR." in site.text()


def test_an_edit_made_during_the_run_is_kept(tmp_path):
    site = Site(tmp_path, "json")
    site.sync({"a": "The door."})
    site.translate = lambda *all: (site.edit("THE DOOR.", "Die Tür."), Site.translate(site, *all))[1]
    assert site.sync({"a": "A door."}) == {"skipped"} and "Die Tür." in site.text()


def command(*arguments):
    return CliRunner().invoke(main, ["sync", "--from", "en", "--to", "de", "--to", "fr", *map(str, arguments)])


def test_a_folder_with_the_real_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (docs := tmp_path / "docs/guide").mkdir(parents=True)
    (docs / "a.md").write_text("# The old garden\n\nThe water is cold.\n")
    (docs / "b.md").write_text("See [the garden](a.md#the-old-garden).\n")
    (docs / "c.pot").write_text('msgid "The house is wonderful."\nmsgstr ""\n')
    (docs / "cat.png").write_bytes(b"\x89PNG")
    arguments = ["docs", "-o", "docs/{lang}"]
    assert command(*arguments, "--check").exit_code == 1 and not (tmp_path / "docs/de").exists()
    assert command(*arguments, "--report", "review.tsv").exit_code == 0
    german = tmp_path / "docs/de/guide"
    assert (german / "a.md").read_text() == '# Der alte Garten<a id="the-old-garden"></a>\n\nDas Wasser ist kalt.\n'
    assert polib.pofile(german / "c.pot")[0].comment.startswith("tolka: confidence 0.")
    header, *rows = (line.split("\t") for line in (tmp_path / "review.tsv").read_text().splitlines())
    assert (
        header[:3] == ["confidence", "file", "place"]
        and len(rows) == 8
        and rows == sorted(rows, key=lambda row: row[0])
    )
    assert ["docs/de/guide/a.md", "line 3", "The water is cold.", "Das Wasser ist kalt."] in [row[1:5] for row in rows]

    (german / "a.md").write_text((german / "a.md").read_text().replace("ist kalt", "ist eisig"))
    (docs / "a.md").write_text("# The old garden\n\nThe water is warm.\n")
    done = command(*arguments, "--strict")
    assert done.exit_code == 1 and "docs/de/guide/a.md: stale: near line 3" in done.output
    monkeypatch.setattr("tolka.cli.sync.Translator", None)  # From here on, no model is loaded.
    assert [command(*arguments, flag).exit_code for flag in ("--check", "--accept", "--check")] == [1, 0, 0]
    for name in ("a.md", "b.md", "cat.png"):
        (docs / name).unlink()
    assert command(*arguments).exit_code == 0
    assert sorted(path.name for path in (tmp_path / "docs").rglob("*.*") if path.name[0] != ".") == [
        "a.md",
        *["c.pot"] * 3,
    ]
    assert "eisig" in (german / "a.md").read_text()


@pytest.mark.parametrize(
    ("lock", "output", "cause"),
    [
        ("<<<<<<< HEAD", "{lang}.json", "is damaged"),
        ('{"format": 9}', "{lang}.json", "later release"),
        ("", "a.json", "{lang}"),
    ],
)
def test_what_is_refused(tmp_path, lock, output, cause):
    (tmp_path / "en.json").write_text("{}")
    (tmp_path / ".tolka.lock").write_text(lock)
    done = command(tmp_path / "en.json", "-o", tmp_path / output)
    assert done.exit_code == 1 and cause in done.output


def test_a_released_lock_file_still_tells_ours_from_a_persons(tmp_path):
    shutil.copytree(RELEASED / "lock-1", tmp_path, dirs_exist_ok=True)
    for kind in ("json", "md"):
        site = Site(tmp_path, kind)
        assert site.sync({"a": "A door.", "b": "Cats."}) == {"stale", "written"} and site.asked == ["A door."]
