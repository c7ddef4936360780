"""Tolka: fast self-hosted machine translation."""

from tolka.errors import DeviceError, EngineError, InputError, OverloadedError
from tolka.pipeline.checks import Fault
from tolka.pipeline.request import Translation
from tolka.pipeline.review import check
from tolka.translator import Translator
from tolka_models.errors import ModelError, TolkaError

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
