"""Whether time and memory are linear: each reader and text step on 1× and 10× of one repeated character or element.

The engine is replaced by one that copies, so that only the text layer is timed.
"""

import gc
import io
import multiprocessing
import threading
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from benchmarks.engines import peak
from tolka import InputError, Translator
from tolka.documents.files import read_file
from tolka.documents.fragments import xml_passage
from tolka.documents.options import FileOptions
from tolka.engine.engine import Engine
from tolka.engine.search import Hypothesis, Task

SUPERLINEAR = 25  # Times as much for 10 times the input.
NOISE_SECONDS, NOISE_MB = 0.25, 30
PATIENCE = 120  # Seconds.

CHARACTERS = [
    *"aAé水あ한ทب1٣.,;:!?'\"’“«()[]{}<>&%$#@_-–*`~|/\\+=^…。🎉🇩©™🏽 \t\n\r\xa0\u200d\u0301\ufe0f\ufeff\ufffc\x1b"
]
WORDS = ["' ", '" ', "( ", ". ", "a. ", "A. ", "Dr. ", "... ", "Word ", "AB ", "A ", "1 ", "1,", "1.", "1) ", "- "]
WORDS += ["a: ", "a, ", "a.b", "a@", "a/", "/a", "a_", "a-", "%s", "%s a ", "{a}", "{a ", "X1 ", "<a>", "<a ", "&a"]
WORDS += ["`a", "www.", "a://", "🎉 A", "👩\u200d"]
WORDS += [
    "$1 ",
    "1 m ",
    "1 million ",
    "5 pm ",
    "1970 ",
    "$a ",
    "\\a{",
    "\\'",
    "[b]",
    "[a] ",
    "*a ",
    "a\xad",
    "a b c d e f g\n",
]
WORDS += ["{n, plural, ", "{n, plural, other {# a}} ", "{n, select, a {", "水a@", "%d %s "]
MARKUP = ["<b>", "</b>", "<b></b>", "<b>a</b>", "<b>a</b> ", "<b> </b>", "<br>", "<p>", "<p>a</p>", "<img>", "<!---->"]
MARKUP += ["<!--", "<", "</", "<a ", "<?", "<![", "&amp;", "&", "<a>a</a>", "<code>a</code>", "<i/>", "<i/>a "]
MARKUP += ["a<b>1</b>", "<![CDATA[", '<img alt="a b">', "<a-b>a</a-b>"]
MARKDOWN = ["*", "*a", "*a* ", "_a ", "[", "[a](", "[a](b) ", "![", "`", "`a` ", "> ", "- a\n", "# a\n", "a\n", "a\n\n"]
MARKDOWN += ["|a", "|a|\n|-|\n", "\\", "~~a", "[a]: b\n", "[a] ", "a  \n", "---\n", "\n", "<b>", "<", "&", "```\n"]
MARKDOWN += ["$", "$$\n", "{{", "{%", "{{< a\n", "[[", "[^", "![a](b) ", "\n!!! a\n", "\n: a\n", "\n[^a]: a\n", "](#a)"]
CUE = "00:00:01,000 --> 00:00:02,000\n"
RUN = "<w:r><w:t>a </w:t></w:r>"
FIELD = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'
PARAGRAPH = ["<w:r/>", RUN, RUN + "<w:r><w:rPr><w:b/></w:rPr><w:t>b </w:t></w:r>", "<w:r><w:tab/></w:r>"]
PARAGRAPH += ["<w:bookmarkStart/>", "<w:hyperlink/>", FIELD.format("begin"), FIELD.format("end")]
XLIFF = '<xliff version="1.2"><file><body>{}</body></file></xliff>'
UNIT = "<trans-unit><source>{}</source></trans-unit>"
WORD = '<w:document xmlns:w="urn:w"><w:body>{}</w:body></w:document>'

# A way in, the text around what is repeated, and the things to repeat.
GROUPS = [
    ("text", "The house {} ends.", [*CHARACTERS, *WORDS]),
    ("auto", "{}", ["a", "'", "1", "🇩", "{", "a.b"]),
    ("glossary", "The house {} ends.", ["a ", "a", "水", "{a} ", "<a>"]),
    ("html", "<p>The house {} ends.</p>", MARKUP),
    ("xml", "The house {} ends.", ["<b></b>", "<b>a</b> ", "<i/>", "<!---->", "&amp;", "<![CDATA[a]]>", "<![CDATA["]),
    ("a.html", "{}", ["<p>", "<p>a</p>", "<br>", "<li>a", "<meta ", "\n"]),
    ("a.txt", "{}", ["\n", "a\n", "\t"]),
    ("a.md", "The house {} ends.", MARKDOWN),
    ("a.srt", "{}", [CUE, f"1\n{CUE}a\n\n"]),
    ("a.srt", CUE + "The house {}", ["\n", "a\n", "- a\n", "<i>", "<i>a</i> ", "{\\", "1", " ", "1:"]),
    ("a.vtt", f"WEBVTT\n\n{CUE}The house {{}}", ["\n", "\n<v a>", "<i>", "\n<", "&amp;"]),
    ("a.po", "{}", ['msgid "a"\nmsgstr ""\n\n', "# a\n", "#: a\n", "#, a\n", "\n", " "]),
    ("a.po", 'msgid "{}"\nmsgstr ""\n', ["a ", "a", "\\n", '\\"', 'a"\n"']),
    ("a.xlf", XLIFF, [UNIT.format("a"), "<trans-unit/>", "<group/>"]),
    ("a.xlf", XLIFF.format(UNIT), ["<x/>", "<x/>a ", "<g>a</g> ", "<!---->", '<bx id="1"/>']),
    ("a.mdx", "The house {} ends.", ["<", "<A ", "{", "\n<A\n", "\n{\n", "\n\nimport a"]),
    ("a.ass", "[Events]\nDialogue: 0,0:00:01.00,0:00:02.00,A,,0,0,0,,{}", ["{", "{\\i1}a", "a\\N", "{\\k1}a "]),
    ("a.json", "[{}0]", ['"a",', "[],", '{"a_one": "a", "a_other": "b"},', "/**/", " "]),
    ("a.yml", "{}", ["- a\n", "a: b\n", "- - a\n", "#\n", "a "]),
    ("a.xml", "<resources>{}</resources>", ['<string name="a">a</string>', "<!---->"]),
    ("a.xml", "<resources><string>{}</string></resources>", ["<b>a</b> ", "&quot;", "\\"]),
    ("a.strings", "{}", ['"a" = "b";\n', "/**/", "/*", '"']),
    ("a.properties", "{}", ["a=b\n", "a\\\n", " ", "\\"]),
    ("a.csv", "text\n{}", ["abc\n", '"abc\n"\n', ",", '"', " "]),
    ("a.docx", WORD, ["<w:p/>", "<w:p><w:r/></w:p>", f"<w:p>{RUN}</w:p>", "<w:tbl/>"]),
    ("a.docx", WORD.format(f"<w:p>{RUN}{{}}</w:p>"), PARAGRAPH),
]


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    stall: float  # The longest that another thread waited for the GIL.
    refusal: str = ""


def _copy(engine: Engine, queue: Any, task: Task, again: bool = False) -> Future[list[Hypothesis]]:
    tokens, future = task.source[5:-1], Future[list[Hypothesis]]()  # Without the prefix and the end.
    future.set_result([Hypothesis(tokens, 0, alignment=np.eye(len(tokens), len(task.source), 5, np.float32))])
    return future


def _work(translator: Translator, way: str, text: str) -> Callable[[], object]:
    if way.startswith("a."):
        data = io.BytesIO(text.encode())
        if way == "a.docx":
            with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr("word/document.xml", text)

        def translate_file() -> int:
            file = read_file(io.BytesIO(data.getvalue()), way, FileOptions(), "en", "de")
            return sum(map(len, file.write(result for _, result in translator.stream(file.passages(), "en", "de"))))

        return translate_file
    if way == "xml":
        return lambda: translator.submit([xml_passage(text, (), (), (), True)], "en", "de").result()
    glossary = {"a": "b", "a a a b": "c", "水水": "d"} if way == "glossary" else None
    source, format = "auto" if way == "auto" else "en", "html" if way == "html" else "text"
    return lambda: translator.translate([text], source, "de", format=format, glossary=glossary)


def _measure(work: Callable[[], object]) -> Cost:
    stall, done, refusal = 0.0, threading.Event(), ""

    def watch() -> None:
        nonlocal stall
        while not done.is_set():
            asleep = time.perf_counter()
            time.sleep(0.01)
            stall = max(stall, time.perf_counter() - asleep)

    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    (watcher := threading.Thread(target=watch)).start()
    before, start = peak(), time.process_time()
    try:
        work()
    except InputError as error:
        refusal = str(error)[:60]
    seconds = time.process_time() - start
    done.set()
    watcher.join()
    return Cost(seconds, peak() - before, stall, refusal)


def _serve(connection: Any) -> None:
    translator = Translator("t5-small-pvq", 1, repair=False)
    Engine.search = _copy
    for way in ("auto", "html", "a.md", "a.po", "a.docx"):
        _measure(_work(translator, way, "A house has 2 doors."))
    with suppress(EOFError):
        while True:
            connection.send(_measure(_work(translator, *connection.recv())))


class Runner:
    """A run that takes too long or leaves much memory behind gets a new process."""

    def __init__(self) -> None:
        self._process: Any = None

    def __call__(self, way: str, text: str) -> Cost:
        if not self._process:
            self._connection, theirs = multiprocessing.Pipe()
            self._process = multiprocessing.get_context("spawn").Process(target=_serve, args=(theirs,), daemon=True)
            self._process.start()
        self._connection.send((way, text))
        cost = self._connection.recv() if self._connection.poll(PATIENCE) else Cost(PATIENCE, 1e9, PATIENCE)
        if cost.megabytes > NOISE_MB:
            self._process = self._process.kill()
        return cost


@click.command()
@click.argument("ways", nargs=-1)
@click.option("--size", default=20_000, help="Characters at 1×.")
@click.option("--unit", "units", multiple=True, help="Only this thing, with Python's escapes.")
@click.option("--all", "show_all", is_flag=True, help="Print the linear cases too.")
def main(ways: tuple[str, ...], size: int, units: tuple[str, ...], show_all: bool) -> None:
    """Print the cases that are not linear, and the costliest, of WAYS or of all. Exit with 1 if any is not linear."""
    run, results, failed = Runner(), {}, 0
    for way, frame, things in GROUPS:
        for unit in things if not ways or way in ways else ():
            if units and ascii(unit)[1:-1] not in units:
                continue
            small, large = (run(way, frame.replace("{}", unit * (n // len(unit)))) for n in (size, 10 * size))
            slow = large.seconds > max(SUPERLINEAR * small.seconds, NOISE_SECONDS)
            heavy = large.megabytes > SUPERLINEAR * max(small.megabytes, NOISE_MB / 3)
            results[name := f"{way} {unit[:40]!a}"], failed = large, failed + (slow or heavy)
            if slow or heavy or show_all:
                costs = (f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB" for cost in (small, large))
                print(f"{name}: {' → '.join(costs)}, stall {large.stall:.2f} s {large.refusal}", flush=True)
    print(f"{failed} of {len(results)} cases are not linear. The costliest at {10 * size} characters:")
    for figure in ("seconds", "megabytes", "stall"):
        worst = sorted(results, key=lambda name: -getattr(results[name], figure))[:5]
        print(f"  {figure}:", ", ".join(f"{name} {getattr(results[name], figure):.2f}" for name in worst))
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
