"""Lines as a file of each format, with two words of each in bold, and back again."""

import html
import io
import random
import re
from collections.abc import Callable, Sequence
from functools import partial

import docx
import polib

Line = tuple[str, str, str]  # Before, in and after the bold part.
TEMPLATES: dict[str, tuple[str, Callable[[str], str]]] = {
    "txt": ("{}{}{}\n", str),
    "html": ("<p>{}<b>{}</b>{}</p>\n", html.escape),
    "md": ("{}**{}**{}\n\n", str),
    "srt": ("{number}\n00:00:01,000 --> 00:00:02,000\n{}<b>{}</b>{}\n\n", str),
    "vtt": ("00:00:01.000 --> 00:00:02.000\n{}<b>{}</b>{}\n\n", html.escape),
    "po": ('msgctxt "{number}"\nmsgid "{}{}{}"\nmsgstr ""\n\n', polib.escape),
    "xlf": ('<trans-unit id="{number}"><source>{}<g id="1">{}</g>{}</source></trans-unit>', html.escape),
}


def parted(text: str, rng: random.Random) -> Line:
    words = text.split()
    first = rng.randrange(len(words))
    return " ".join([*words[:first], ""]), " ".join(words[first : first + 2]), " ".join(["", *words[first + 2 :]])


def written(extension: str, texts: Sequence[str]) -> bytes:
    lines = map(partial(parted, rng=random.Random(0)), texts)
    if extension == "docx":
        document, data = docx.Document(), io.BytesIO()
        for before, bold, after in lines:
            paragraph = document.add_paragraph(before)
            paragraph.add_run(bold).bold = True
            paragraph.add_run(after)
        document.save(data)
        return data.getvalue()
    template, escape = TEMPLATES[extension]
    text = "".join(template.format(*map(escape, line), number=number) for number, line in enumerate(lines, 1))
    frames = {"xlf": f'<xliff version="1.2"><file><body>{text}</body></file></xliff>', "vtt": f"WEBVTT\n\n{text}"}
    return frames.get(extension, text).encode()


def translations(extension: str, data: bytes) -> list[str]:
    """The bare lines of a translated file."""
    if extension == "docx":
        return [paragraph.text for paragraph in docx.Document(io.BytesIO(data)).paragraphs]
    if extension == "po":
        return [entry.msgstr for entry in polib.pofile(data.decode())]
    cue = r"--> .*\n(.*)"
    lines = re.findall(
        {"xlf": r"<target.*?>(.*?)</target>", "srt": cue, "vtt": cue}.get(extension, r".+"), data.decode()
    )
    return [html.unescape(re.sub(r"<.*?>|\*\*|\\", "", line)) for line in lines]
