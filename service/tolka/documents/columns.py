"""One column of a JSON Lines or Parquet file. Its translation becomes a new last column, and the rest is kept."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

from tolka.documents.formats import TABLES
from tolka.documents.plain import TextFile
from tolka.errors import InputError
from tolka.pipeline.passage import Passage
from tolka.pipeline.request import Translation
from tolka_models.errors import describe

BATCH = 10_000  # Parquet rows in memory.


@dataclass(frozen=True)
class Column:
    """The file is read twice. A null, or a record without the field, is an empty text whose translation is null."""

    path: Path
    name: str
    new_name: str
    encoding: str

    def passages(self) -> Iterator[Passage]:
        return (Passage([text]) for text in self._texts())

    def write(self, translations: Iterator[Translation]) -> Iterator[bytes]:
        texts = (translation.text for translation in translations)
        yield from (self._write_parquet if self._is_parquet else self._write_lines)(texts)
        next(texts, None)  # An error may be all that is left.

    def place(self, number: int) -> str:
        return f"{self.path}, row {number}, "

    def text_bytes(self) -> int | None:
        return None

    def _texts(self) -> Iterator[str]:
        if self._is_parquet:
            with self._parquet() as file:
                for batch in file.iter_batches(BATCH, columns=[self.name]):
                    yield from (text or "" for text in batch[0].to_pylist())
        else:
            yield from ((record or {}).get(self.name) or "" for _, record in self._records())

    @property
    def _is_parquet(self) -> bool:
        if self.path.suffix.lower() not in TABLES:
            raise InputError(f"{self.path}: only a file that ends in {', '.join(TABLES)} has columns")
        return self.path.suffix.lower() == ".parquet"

    def _records(self) -> Iterator[tuple[str, dict[str, Any] | None]]:
        """Each line, and its record unless it is blank."""
        fields: set[str] = set()
        with self.path.open("rb") as file:
            for number, line in enumerate(TextFile(file, str(self.path), self.encoding).lines(), 1):
                try:
                    record = self._record(line) if line.strip() else None
                except json.JSONDecodeError as error:
                    raise InputError(f"{self.path}: line {number} is not a whole JSON object: {error.msg}") from None
                except (ValueError, RecursionError) as error:
                    raise InputError(f"{self.path}: line {number}: {describe(error)}") from None
                fields |= (record or {}).keys() if self.name not in fields else set()
                yield line, record
        if fields and self.name not in fields:
            raise InputError(f"{self.path}: no record has the field {self.name!r}")

    def _record(self, line: str) -> dict[str, Any]:
        if not isinstance(record := json.loads(line), dict):
            raise ValueError("it is not a JSON object")
        if not isinstance(text := record.get(self.name), str | None):
            raise ValueError(f"{self.name!r} is not text")
        if self.new_name in record:
            raise ValueError(f"it has {self.new_name!r} already")
        (text or "").encode()  # Refuses a lone surrogate.
        return record

    def _write_lines(self, translations: Iterator[str]) -> Iterator[bytes]:
        for (line, record), translation in zip(self._records(), translations, strict=True):
            if record is not None:
                added = {self.new_name: None if record.get(self.name) is None else translation}
                head, _, tail = line.rpartition("}")
                line = head + ", " * bool(record) + json.dumps(added, ensure_ascii=False)[1:] + tail
            yield line.encode()

    @contextmanager
    def _parquet(self) -> Iterator[Any]:
        if not find_spec("pyarrow"):
            raise InputError("Parquet needs the ray extra (pip install '.[ray]')")
        import pyarrow.parquet

        try:
            with pyarrow.parquet.ParquetFile(self.path) as file:
                names = file.schema_arrow.names
                if self.name not in names or self.new_name in names:
                    raise InputError(f"{self.path}: it needs {self.name!r} and no {self.new_name!r}, and has {names}")
                kind = file.schema_arrow.field(self.name).type
                if (
                    "string"
                    not in str(kind.value_type if pyarrow.types.is_dictionary(kind) else kind).partition("<")[0]
                ):
                    raise InputError(f"{self.path}: {self.name!r} holds {kind}, not text")
                yield file
        except pyarrow.ArrowException as error:
            raise InputError(f"{self.path}: {describe(error)}") from None

    def _write_parquet(self, translations: Iterator[str]) -> Iterator[bytes]:
        with self._parquet() as file:
            import pyarrow.parquet

            field = pyarrow.field(self.new_name, pyarrow.string())
            with pyarrow.parquet.ParquetWriter(sink := _Sink(), file.schema_arrow.append(field)) as writer:
                for batch in file.iter_batches(BATCH):
                    nulls = batch[self.name].is_null().to_numpy(zero_copy_only=False)
                    added = pyarrow.array([*islice(translations, len(batch))], field.type, mask=nulls)
                    writer.write_batch(batch.append_column(field, added))
                    yield sink.take()
            yield sink.take()


class _Sink(io.RawIOBase):
    """Holds what is written until it is taken."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._chunks.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        data, self._chunks = b"".join(self._chunks), []
        return data
