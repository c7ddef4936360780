"""Why a translation was refused or failed."""

from collections.abc import Iterator
from contextlib import contextmanager

from tolka_models.errors import TolkaError


class InputError(TolkaError, ValueError):
    """The request is at fault."""


class NotInstalledError(InputError):
    """No model has a language pair. `problem` says what to do about it."""

    def __init__(self, problem: str, available: str = "") -> None:
        super().__init__(f"{problem}; available: {available}" if available else problem)
        self.problem = problem


class EncodingError(InputError):
    """A file's bytes are not text in the encoding that was stated or assumed."""


class DeviceError(TolkaError):
    """The chosen device does not work."""


class OverloadedError(TolkaError):
    """The queue is full; the same request may pass later."""


class EngineError(TolkaError):
    """Decoding failed, or the engine has stopped."""


@contextmanager
def naming(name: object) -> Iterator[None]:
    """Puts a file's name before a refusal."""
    try:
        yield
    except InputError as error:
        error.args = (f"{name}: {error}",)
        raise
