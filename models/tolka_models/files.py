"""Files and folders that appear whole or not at all."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import xxhash
from filelock import FileLock, Timeout

CHECKSUM = "checksum"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_checksum(folder: Path) -> None:
    (folder / CHECKSUM).write_bytes(_checksum(folder))


def matches_checksum(folder: Path) -> bool:
    try:
        return (folder / CHECKSUM).read_bytes() == _checksum(folder)
    except OSError:
        return False


def _checksum(folder: Path) -> bytes:
    """Of all other files' names and bytes. It is read at every start, and SHA-256 would take several times as long."""
    checksum = xxhash.xxh3_128()
    for path in sorted(folder.iterdir()):
        if path.name != CHECKSUM:
            checksum.update(path.name.encode())
            with path.open("rb", buffering=0) as file:
                while chunk := file.read(2**18):
                    checksum.update(chunk)
    return checksum.hexdigest().encode()


def make_once(folder: Path, fill: Callable[[Path], None], is_whole: Callable[[Path], bool] = Path.exists) -> Path:
    """Create `folder` through `fill`, unless it is there and whole.

    One process at a time fills a draft, which is flushed to disk and renamed into place.
    The others wait and use its result. A killed process's draft is cleared by the next.
    """
    if is_whole(folder):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with _draft_of(folder) as draft:
        if not is_whole(folder):
            _discard(folder, draft)
            draft.mkdir()
            fill(draft)
            for path in draft.iterdir():
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
            draft.rename(folder)
    return folder


def remove_folder(folder: Path) -> None:
    """Delete what `make_once` made, and any draft of it, unless a process is making it now."""
    with suppress(Timeout), _draft_of(folder, timeout=0) as draft:
        _discard(folder, draft)


def remove_drafts(parent: Path) -> None:
    """Those that killed processes left in a folder."""
    for draft in parent.glob(".*.draft"):
        with suppress(Timeout), _draft_of(parent / draft.name[1:].removesuffix(".draft"), timeout=0):
            pass


@contextmanager
def _draft_of(folder: Path, timeout: float = -1) -> Iterator[Path]:
    """A name that this process alone may use, with nothing under it before or after."""
    draft = folder.with_name(f".{folder.name}.draft")
    with FileLock(folder.with_name(f".{folder.name}.lock"), timeout):
        shutil.rmtree(draft, ignore_errors=True)
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _discard(folder: Path, draft: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder.rename(draft))


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """A file whose bytes become those of `path` if the block ends well. Until then it has no name to be left behind.

    An existing file keeps its owner, group, mode and links. Where a new file could not have them, it is overwritten.
    """
    path = path.resolve()
    draft = path.with_name(f".tolka-{xxhash.xxh32_hexdigest(os.fsencode(path.name))}.draft")
    with tempfile.TemporaryFile(dir=path.parent) as content:
        yield content
        try:
            draft.unlink(missing_ok=True)
            draft.touch(0o600 if path.exists() else 0o666, exist_ok=False)
            _copy(content, draft)
            if not path.exists() or _copy_identity(path, draft):
                draft.replace(path)
            else:
                draft.unlink()  # It has shown that there is room.
                _copy(content, path)
        finally:
            draft.unlink(missing_ok=True)


def _copy(content: BinaryIO, path: Path) -> None:
    content.seek(0)
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)
        file.flush()
        os.fsync(file.fileno())


def _copy_identity(path: Path, draft: Path) -> bool:
    """Returns whether `draft` can now take the place of `path`."""
    old, new = path.stat(), draft.stat()
    try:
        if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
            os.chown(draft, old.st_uid, old.st_gid)
        shutil.copystat(path, draft)
        os.utime(draft)
    except PermissionError:
        return False
    return old.st_nlink == 1
