"""Why a translation was refused or failed."""

from tolka_models.errors import TolkaError


class InputError(TolkaError, ValueError):
    """The request is at fault."""


class DeviceError(TolkaError):
    """The chosen device does not work."""


class OverloadedError(TolkaError):
    """The queue is full; the same request may pass later."""


class EngineError(TolkaError):
    """Decoding failed, or the engine has stopped."""
