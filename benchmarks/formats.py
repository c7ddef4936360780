"""The same lines as a file of each format, with two words of each in bold, beside CTranslate2 on the bare lines."""

import html
import io
import random
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click
import docx
import polib

from peer import Peer
from tolka import Translator
from tolka_models.tokenizer import Pair
from tolka_train.corpus import find_corpora

Line = tuple[str, str, str]  # Before, in and after the bold part.


def parted(text: str, rng: random.Random) -> Line:
    words = text.split()
    first = rng.randrange(len(words))
    return " ".join([*words[:first], ""]), " ".join(words[first : first + 2]), " ".join(["", *words[first + 2 :]])


def marked(lines: Sequence[Line], template: str, escape: Callable[[str], str] = str) -> str:
    return "".join(template.format(*map(escape, line), number=number) for number, line in enumerate(lines, 1))


def word_document(lines: Sequence[Line]) -> bytes:
    document, data = docx.Document(), io.BytesIO()
    for before, bold, after in lines:
        paragraph = document.add_paragraph(before)
        paragraph.add_run(bold).bold = True
        paragraph.add_run(after)
    document.save(data)
    return data.getvalue()


def contents(lines: Sequence[Line]) -> dict[str, bytes]:
    units = marked(lines, '<trans-unit id="{number}"><source>{}<g id="1">{}</g>{}</source></trans-unit>', html.escape)
    texts = {
        "txt": marked(lines, "{}{}{}\n"),
        "html": marked(lines, "<p>{}<b>{}</b>{}</p>\n", html.escape),
        "md": marked(lines, "{}**{}**{}\n\n"),
        "srt": marked(lines, "{number}\n00:00:01,000 --> 00:00:02,000\n{}<b>{}</b>{}\n\n"),
        "po": marked(lines, 'msgctxt "{number}"\nmsgid "{}{}{}"\nmsgstr ""\n\n', polib.escape),
        "xlf": f'<xliff version="1.2"><file><body>{units}</body></file></xliff>',
    }
    return {extension: text.encode() for extension, text in texts.items()} | {"docx": word_document(lines)}


@click.command()
@click.option("--test", required=True, help="An English–German corpus's prefix.")
@click.option("--lines", default=200, help="Use this many lines, evenly spread.")
@click.option("--times", default=1, help="Put them into each file this many times.")
@click.option("--only", multiple=True, help="Time only txt and these, of html, md, srt, po, xlf, docx and peer.")
@click.option("--beam", default=2)
def main(test: str, lines: int, times: int, only: Sequence[str], beam: int) -> None:
    """Print each format's speed as a Markdown table."""
    (corpus,) = find_corpora([test], [Pair(source="en", target="de")])
    texts, rng = [text for text, _ in corpus.spread(lines)], random.Random(0)
    files = contents([parted(text, rng) for text in texts] * times)
    with Translator() as translator, tempfile.TemporaryDirectory() as folder:
        translator.translate(["Open the window.", *texts[:16]], "en", "de", beam)
        runs: dict[str, Callable[[], object]] = {}
        for extension, data in files.items():
            (path := Path(folder, f"in.{extension}")).write_bytes(data)
            runs[extension] = partial(translator.translate_file, path, Path(folder, "out"), "en", "de", beam)
        runs["peer"] = partial(Peer("google-t5/t5-small", 32).translate, texts * times, "en", "de", beam)
        print(f"{len(texts) * times} lines\n\n| Format | Lines/s | Of plain text |\n|---|---:|---:|")
        speeds = {}
        for name in ["txt", *only] if only else runs:
            start = time.perf_counter()
            runs[name]()
            speeds[name] = len(texts) * times / (time.perf_counter() - start)
            print(f"| {name} | {speeds[name]:.1f} | {speeds[name] / speeds['txt']:.0%} |", flush=True)


if __name__ == "__main__":
    main()
