"""Failures that a user can act on."""

from pydantic import ValidationError


class TolkaError(Exception):
    """A failure whose message names its cause, fit to show without a traceback."""


class ModelError(TolkaError):
    """A model cannot be found, read or run."""


class DamagedError(ModelError):
    """A model's files are there, but cannot be read."""


class DownloadError(ModelError):
    """A model's publisher cannot be reached, or does not give the model."""


class NotFoundError(DownloadError):
    """A publisher has answered that it has no such model."""


class NotBuiltError(ModelError):
    """A store that may not build was asked for something that it lacks."""


def describe(error: Exception) -> str:
    """An error's message on one line; for a failed validation, `field: problem` pairs."""
    if not isinstance(error, ValidationError):
        return " ".join(str(error).split())
    problems = [(".".join(map(str, item["loc"])), item["msg"]) for item in error.errors()[:5]]
    return "; ".join(f"{field}: {problem}" if field else problem for field, problem in problems)
