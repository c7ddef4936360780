"""Failures that a user can act on."""

from pydantic import ValidationError


class TolkaError(Exception):
    """A failure whose message names its cause, fit to show without a traceback."""


class ModelError(TolkaError):
    """A model cannot be found, read or run."""


class DamagedError(ModelError):
    """A model's files are there, but cannot be read."""


class DownloadError(ModelError):
    """The hub does not have a model, or cannot be reached."""


def describe(error: Exception) -> str:
    """An error's message on one line; for a failed validation, `field: problem` pairs."""
    if not isinstance(error, ValidationError):
        return " ".join(str(error).split())
    problems = [(".".join(map(str, item["loc"])), item["msg"]) for item in error.errors()[:5]]
    return "; ".join(f"{field}: {problem}" if field else problem for field, problem in problems)
