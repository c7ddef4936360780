"""Each format's speed beside plain text's, on the same sentences, at one and at ten times the size.

The formats and plain text share one core at the same time, so that a drift in its speed slows all alike.
"""

import json
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from html import escape
from multiprocessing import Manager
from pathlib import Path
from threading import Barrier

import click

from tests.support.office import zipped
from tolka import Translator

Writer = Callable[[Sequence[str]], str]


def each(frame: str, entry: str, spell: Callable[[str], str] = escape) -> Writer:
    def entries(texts: Sequence[str]) -> str:
        return "".join(entry.replace("#", str(number)).replace("@", spell(text)) for number, text in enumerate(texts))

    return lambda texts: frame.replace("@", entries(texts))


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


RUNS = each('<w:d xmlns:w="w">@</w:d>', "<w:p><w:pPr/><w:r><w:rPr><w:i/></w:rPr><w:t>@</w:t></w:r></w:p>")
PAGE = each('<html xmlns="http://www.w3.org/1999/xhtml"><body>@</body></html>', '<p class="a">@</p>\n')
WRITERS: dict[str, Writer | dict[str, Writer]] = {
    "txt": each("@", "@\n", str),
    "html": PAGE,
    "md": each("@", "@\n\n", str),
    "mdx": each("@", "@\n\n", str),
    "srt": each("@", "#\n00:00:01,000 --> 00:00:09,000\n@\n\n", str),
    "vtt": each("WEBVTT\n\n@", "00:01.000 --> 00:09.000\n@\n\n"),
    "ass": each("[Events]\n@", "Dialogue: 0,0:00:01.00,0:00:09.00,A,,0,0,0,,@\n", str),
    "po": each("@", 'msgctxt "#"\nmsgid @\nmsgstr ""\n\n', quoted),
    "xlf": each("<xliff><file>@</file></xliff>", '<trans-unit id="#"><source>@</source></trans-unit>\n'),
    "json": each('{@"": 0}', '"k#": @,\n', quoted),
    "yml": each("@", "k#: @\n", quoted),
    "xml": each("<resources>@</resources>", '<string name="k#">@</string>\n', lambda text: escape(quoted(text))),
    "strings": each("@", '"k#" = @;\n', quoted),
    "properties": each("@", "k#=@\n", str),
    "csv": each("id,text\n@", '#,"@"\n', lambda text: text.replace('"', '""')),
    "docx": {"word/document.xml": RUNS},
    "pptx": {"ppt/presentation.xml": RUNS, "ppt/slides/slide1.xml": RUNS},
    "xlsx": {"xl/workbook.xml": RUNS, "xl/sharedStrings.xml": each("<sst>@</sst>", "<si><t>@</t></si>")},
    "odt": {"content.xml": PAGE},
    "epub": {"META-INF/container.xml": RUNS, "a.xhtml": PAGE},
}


def seconds(kind: str, sizes: Sequence[Sequence[str]], start: Barrier) -> list[float]:
    """The processor time for a file of each size."""
    writer, taken = WRITERS[kind], []
    with Translator(workers=1) as translator, tempfile.TemporaryDirectory() as folder:
        for texts in (sizes[0][:3], *sizes):
            (path := Path(folder, f"a.{kind}")).write_bytes(
                zipped({name: part(texts) for name, part in writer.items()})
                if isinstance(writer, dict)
                else writer(texts).encode()
            )
            start.wait()
            before = time.process_time()
            translator.translate_file(path, Path(folder, "out"), "en", "de")
            taken.append(time.process_time() - before)
    return taken[1:]


@click.command(help=__doc__)
@click.argument("text", type=click.Path(exists=True, path_type=Path))
@click.option("--lines", default=50, help="At 1×.")
@click.option("--at-once", default=4, help="Formats. Each takes 500 MB.")
def main(text: Path, lines: int, at_once: int) -> None:
    texts, formats = text.read_text("utf-8").split("\n")[: 10 * lines], list(WRITERS)[1:]
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print("| Format | Of plain text's speed, 1× | 10× |\n|---|---:|---:|")
    for first in range(0, len(formats), at_once):
        kinds = ["txt", *formats[first : first + at_once]]
        with Manager() as manager, ProcessPoolExecutor(len(kinds)) as processes:
            timed = partial(seconds, sizes=(texts[::10], texts), start=manager.Barrier(len(kinds)))
            plain, *others = processes.map(timed, kinds)
        for kind, taken in zip(kinds[1:], others, strict=True):
            shares = (f"{base / own:.0%}" for base, own in zip(plain, taken, strict=True))
            print(f"| {kind} | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    main()
