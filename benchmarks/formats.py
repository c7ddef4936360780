"""Each format's speed beside plain text's, on the same sentences, at one and at ten times the size."""

import json
import tempfile
import time
from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path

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


@click.command(help=__doc__)
@click.argument("text", type=click.Path(exists=True, path_type=Path))
@click.option("--lines", default=100, help="At 1×.")
def main(text: Path, lines: int) -> None:
    texts = text.read_text("utf-8").split("\n")[: 10 * lines]
    with Translator() as translator, tempfile.TemporaryDirectory() as folder:

        def seconds(kind: str, own: Sequence[str]) -> float:
            writer, path = WRITERS[kind], Path(folder, f"a.{kind}")
            is_zip = isinstance(writer, dict)
            path.write_bytes(
                zipped({name: part(own) for name, part in writer.items()}) if is_zip else writer(own).encode()
            )
            start = time.perf_counter()
            translator.translate_file(path, Path(folder, "out"), "en", "de")
            return time.perf_counter() - start

        print("| Format | Of plain text's speed, 1× | 10× |\n|---|---:|---:|")
        for kind in WRITERS:
            seconds(kind, texts[:20])
        plain = [min(seconds("txt", own) for _ in range(2)) for own in (texts[::10], texts)]
        for kind in WRITERS:
            shares = (base / seconds(kind, own) for base, own in zip(plain, (texts[::10], texts), strict=True))
            print(f"| {kind} | {' | '.join(f'{share:.0%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    main()
