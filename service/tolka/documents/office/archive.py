"""A zip file in which some parts are documents. The others are copied, in their order."""

import io
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from tolka.documents.document import MAX_TEXT_BYTES, Document, Original
from tolka.documents.options import FileOptions
from tolka.errors import InputError
from tolka.pipeline.request import Translation

MAX_UNZIPPED_BYTES = 500_000_000
MAX_MEMBERS = 10_000

_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, OSError)


class Archive:
    def __init__(self, original: Original, kind: str, needed: str) -> None:
        """It is `kind` only if a member's name matches `needed`."""
        self._original = original
        self._texts: list[bytes] = []
        self.parts: dict[str, Document] = {}
        try:
            self.zip = zipfile.ZipFile(io.BytesIO(original.data))
            members = self.zip.infolist()  # zipfile reads no more than the sizes that they state.
            if len(members) > MAX_MEMBERS or sum(member.file_size for member in members) > MAX_UNZIPPED_BYTES:
                raise InputError(f"unzipped, it has more than {MAX_MEMBERS} files or {MAX_UNZIPPED_BYTES} bytes")
            if not self.names(needed) or self.zip.testzip():
                raise zipfile.BadZipFile("a part is missing or corrupt")
        except InputError:
            raise
        except _DAMAGED as error:
            raise InputError(f"it is not {kind}, or is damaged or encrypted: {error}") from None

    def names(self, pattern: str) -> list[str]:
        """Numbers count by their value, so that slides are in order."""
        found = {name for name in self.zip.namelist() if re.fullmatch(pattern, name.replace("\\", "/"), re.IGNORECASE)}
        return sorted(found, key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(9), name))

    def read(self, readers: Mapping[str, Callable[[Original], Document]]) -> None:
        """Each part whose name matches a pattern, by that pattern's reader. All are within the limits before any is."""
        chosen = {name: reader for pattern, reader in readers.items() for name in self.names(pattern)}
        self.add({name: reader for name, reader in chosen.items() if name not in self.parts})

    def add(self, readers: Mapping[str, Callable[[Original], Document]]) -> None:
        if sum(map(len, self._texts)) + sum(self.zip.getinfo(name).file_size for name in readers) > MAX_TEXT_BYTES:
            raise InputError(f"unzipped, its text has more than {MAX_TEXT_BYTES} bytes")
        texts = {name: self.zip.read(name) for name in readers}
        self._texts += texts.values()
        self._original.check_marks(b"<", parts=self._texts or [b""])
        options = FileOptions(max_marks=self._original.options.max_marks, spelling=self._original.options.spelling)
        for name, reader in readers.items():
            try:
                self.parts[name] = reader(replace(self._original, data=texts[name], options=options))
            except InputError as error:
                raise InputError(f"{name}: {error}") from None

    def document(self) -> Document:
        passages = [
            replace(passage, place=f"{name.rpartition('/')[2].rpartition('.')[0]}, {passage.place}")
            for name, part in self.parts.items()
            for passage in part.passages
        ]
        return Document(
            passages, self._write, warnings=[each for part in self.parts.values() for each in part.warnings]
        )

    def _write(self, translations: Sequence[Translation]) -> bytes:
        rest = iter(translations)
        written = {name: part.write(list(islice(rest, len(part.passages)))) for name, part in self.parts.items()}
        with zipfile.ZipFile(output := io.BytesIO(), "w") as new:
            for member in {member.filename: member for member in self.zip.infolist()}.values():
                info = zipfile.ZipInfo(member.filename, member.date_time)
                info.compress_type = zipfile.ZIP_DEFLATED if member.compress_type else zipfile.ZIP_STORED
                info.external_attr = member.external_attr
                with new.open(info, "w") as target, self.zip.open(member) as source:
                    shutil.copyfileobj(
                        io.BytesIO(written[info.filename]) if info.filename in written else source, target
                    )
        return output.getvalue()
