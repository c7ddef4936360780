"""Tolka: fast self-hosted machine translation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tolka.errors import DeviceError, EngineError, InputError, OverloadedError
from tolka_models.errors import ModelError, TolkaError

if TYPE_CHECKING:
    from tolka.pipeline.checks import Fault
    from tolka.pipeline.request import Translation
    from tolka.pipeline.review import check
    from tolka.translator import Translator

__all__ = [
    "DeviceError",
    "EngineError",
    "Fault",
    "InputError",
    "ModelError",
    "OverloadedError",
    "TolkaError",
    "Translation",
    "Translator",
    "check",
]

_MODULES = {
    "Fault": "pipeline.checks",
    "Translation": "pipeline.request",
    "check": "pipeline.review",
    "Translator": "translator",
}


def __getattr__(name: str) -> Any:
    """These are slow to import, so that waits until they are used."""
    if name not in _MODULES:
        raise AttributeError(f"module 'tolka' has no attribute {name!r}")
    return getattr(import_module(f"tolka.{_MODULES[name]}"), name)
