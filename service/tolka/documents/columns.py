"""Columns of a JSON Lines or Parquet file. Their translations become new last columns, and the rest is kept."""

import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

from tolka.documents.options import FileOptions
from tolka.documents.plain import TextFile
from tolka.documents.texts import cell_passage
from tolka.errors import InputError
from tolka.pipeline.passage import Passage
from tolka.pipeline.request import Translation
from tolka_models.errors import describe

BATCH = 10_000  # Parquet rows in memory.


@dataclass(frozen=True)
class Columns:
    """The file is read twice. A null, or a record without the field, is an empty text whose translation is null."""

    path: Path
    options: FileOptions
    target: str

    def passages(self) -> Iterator[Passage]:
        for number, texts in enumerate(self._texts(), 1):
            for name, text in zip(self.options.columns, texts, strict=True):
                yield cell_passage(text or "", self.options.format, f"row {number}, {name}")

    def write(self, translations: Iterator[Translation]) -> Iterator[bytes]:
        texts = (translation.text for translation in translations)
        yield from (self._write_parquet if self._is_parquet else self._write_lines)(texts)
        next(texts, None)  # An error may be all that is left.

    def text_bytes(self) -> int | None:
        return None

    def _texts(self) -> Iterator[Sequence[str | None]]:
        if self._is_parquet:
            with self._parquet() as file:
                for batch in file.iter_batches(BATCH, columns=list(self._new_names)):
                    yield from zip(*(batch[name].to_pylist() for name in self._new_names), strict=True)
        else:
            yield from ([*map(record.get, self._new_names)] for _, record in self._records() if record is not None)

    @property
    def _new_names(self) -> dict[str, str]:
        return {name: f"{name}_{self.target}" for name in self.options.columns}

    @property
    def _is_parquet(self) -> bool:
        return self.path.suffix.lower() == ".parquet"

    def _records(self) -> Iterator[tuple[str, dict[str, Any] | None]]:
        """Each line, and its record unless it is blank."""
        missing, is_empty = set(self._new_names), True
        with self.path.open("rb") as file:
            for number, line in enumerate(TextFile(file, str(self.path), self.options).lines(), 1):
                try:
                    record = self._record(line) if line.strip() else None
                except json.JSONDecodeError as error:
                    raise InputError(f"{self.path}: line {number} is not a whole JSON object: {error.msg}") from None
                except (ValueError, RecursionError) as error:
                    raise InputError(f"{self.path}: line {number}: {describe(error)}") from None
                missing, is_empty = missing.difference(record or ()), is_empty and not record
                yield line, record
        if missing and not is_empty:
            raise InputError(f"{self.path}: no record has the field {min(missing)!r}")

    def _record(self, line: str) -> dict[str, Any]:
        if not isinstance(record := json.loads(line), dict):
            raise ValueError("it is not a JSON object")
        for name, new_name in self._new_names.items():
            if not isinstance(text := record.get(name), str | None):
                raise ValueError(f"{name!r} is not text")
            if new_name in record:
                raise ValueError(f"it has {new_name!r} already")
            (text or "").encode()  # Refuses a lone surrogate.
        return record

    def _write_lines(self, translations: Iterator[str]) -> Iterator[bytes]:
        for line, record in self._records():
            if record is not None:
                own = zip(self._new_names.items(), islice(translations, len(self._new_names)), strict=True)
                added = {new_name: None if record.get(name) is None else text for (name, new_name), text in own}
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
                for name, new_name in self._new_names.items():
                    if name not in names or new_name in names:
                        raise InputError(f"{self.path}: it needs {name!r} and no {new_name!r}, and has {names}")
                    kind = file.schema_arrow.field(name).type
                    values = kind.value_type if pyarrow.types.is_dictionary(kind) else kind
                    if "string" not in str(values).partition("<")[0]:
                        raise InputError(f"{self.path}: {name!r} holds {kind}, not text")
                yield file
        except pyarrow.ArrowException as error:
            raise InputError(f"{self.path}: {describe(error)}") from None

    def _write_parquet(self, translations: Iterator[str]) -> Iterator[bytes]:
        with self._parquet() as file:
            import pyarrow.parquet

            fields = {name: pyarrow.field(new_name, pyarrow.string()) for name, new_name in self._new_names.items()}
            schema = pyarrow.schema([*file.schema_arrow, *fields.values()], file.schema_arrow.metadata)
            with pyarrow.parquet.ParquetWriter(sink := _Sink(), schema) as writer:
                for batch in file.iter_batches(BATCH):
                    texts = [*islice(translations, len(batch) * len(fields))]
                    for index, (name, field) in enumerate(fields.items()):
                        nulls = batch[name].is_null().to_numpy(zero_copy_only=False)
                        batch = batch.append_column(
                            field, pyarrow.array(texts[index :: len(fields)], field.type, mask=nulls)
                        )
                    writer.write_batch(batch)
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
