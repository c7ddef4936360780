"""Why a translation was refused or failed."""

from tolka_models.errors import TolkaError


class InputError(TolkaError, ValueError):
    """The request is at fault."""


class NotInstalledError(InputError):
    """No model has a language pair. `problem` says what to do about it."""

    def __init__(self, problem: str, available: str = "") -> None:
        super().__init__(f"{problem}; available: {available}" if available else problem)
        self.problem = problem


class DeviceError(TolkaError):
    """The chosen device does not work."""


class OverloadedError(TolkaError):
    """The queue is full; the same request may pass later."""


class EngineError(TolkaError):
    """Decoding failed, or the engine has stopped."""
