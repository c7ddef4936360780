"""Tolka: fast self-hosted machine translation."""

from tolka.errors import DeviceError, EngineError, InputError, OverloadedError
from tolka.pipeline.request import Translation
from tolka.translator import Translator
from tolka_models.errors import ModelError, TolkaError

__all__ = [
    "DeviceError",
    "EngineError",
    "InputError",
    "ModelError",
    "OverloadedError",
    "TolkaError",
    "Translation",
    "Translator",
]
