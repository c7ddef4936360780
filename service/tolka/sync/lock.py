"""The lock file: for each translated file, a line for each string.

Before files are written, their new records go in as pending, under the hash of the file that they are for. So after a
kill at any moment, each file finds the records that belong to it.
"""

import json
import os
from pathlib import Path
from typing import Any

from tolka.errors import InputError
from tolka.sync.records import Record, hashed
from tolka_models.errors import describe
from tolka_models.files import atomic_file

NAME = ".tolka.lock"
FORMAT_VERSION = 1


class Lock:
    def __init__(self, path: Path) -> None:
        self.path, self._saved = path, path.read_text("utf-8-sig", "replace") if path.exists() else ""
        try:
            stored: Any = json.loads(self._saved) if self._saved else {"format": FORMAT_VERSION, "files": {}}
            if stored["format"] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a later release of Tolka")
            self._files: dict[str, Any] = {name: _parsed(own) for name, own in stored["files"].items()}
            for name, (digest, own) in stored.get("pending", {}).items():
                if (file := path.parent / name).is_file() and hashed(file.read_bytes()) == digest:
                    self._files[name] = _parsed(own)
        except InputError:
            raise
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            advice = "Restore it; or delete it, and all translations will count as a person's"
            raise InputError(f"{path} is damaged ({describe(error)}). {advice}") from None

    def paths(self) -> list[Path]:
        return [Path(os.path.normpath(self.path.parent / name)) for name in self._files]

    def of(self, path: Path) -> Any:
        """Records by key, or in the file's order. None for a file that it does not know."""
        return self._files.get(self._name(path))

    def announce(self, files: dict[Path, tuple[bytes, Any]]) -> None:
        self.save({self._name(path): [hashed(data), _spelled(own)] for path, (data, own) in files.items()})

    def note(self, path: Path, records: Any) -> None:
        """None forgets the file."""
        self._files[self._name(path)] = records

    def save(self, pending: dict[str, Any] | None = None) -> None:
        files = {name: _spelled(own) for name, own in sorted(self._files.items()) if own is not None}
        stored = {"format": FORMAT_VERSION, "files": files} | ({"pending": pending} if pending else {})
        if (text := json.dumps(stored, ensure_ascii=False, indent=1) + "\n") != self._saved:
            with atomic_file(self.path) as file:
                file.write(text.encode(errors="backslashreplace"))
            self._saved = text

    def _name(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.path.parent)).as_posix()


def _parsed(own: Any) -> Any:
    return (
        {key: Record.parse(text) for key, text in own.items()} if isinstance(own, dict) else [*map(Record.parse, own)]
    )


def _spelled(own: Any) -> Any:
    return {key: str(own[key]) for key in sorted(own)} if isinstance(own, dict) else [*map(str, own)]
