"""A job's recipe: a TOML file, checked whole before any work starts."""

import re
import tomllib
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt, ValidationError

from tolka.errors import InputError
from tolka_models.bundle import SearchDefaults
from tolka_models.spec import MAX_BEAM, Record


class ShortlistStage(Record):
    """Fit rescored PVQ tables. The model's own weights do not change."""

    kind: Literal["shortlist"]
    clusters: PositiveInt
    exclusive_dims: PositiveInt
    candidates: int = Field(64, gt=MAX_BEAM)
    sentences: PositiveInt = 400
    rounds: PositiveInt = 20


class Recipe(Record):
    name: str = Field(min_length=1)
    base: str
    seed: int = Field(1, ge=0)
    max_tokens: int = Field(128, ge=1, le=256)
    report_lines: PositiveInt = 1000
    search: SearchDefaults | None = None
    stage: list[ShortlistStage] = Field(min_length=1)


def read_recipe(path: Path) -> Recipe:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return Recipe.model_validate(tomllib.loads(text))
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path}: {error}") from None
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            message = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"]
            key = ".".join(str(part) for part in problem["loc"])
            problems.append(f"{path}: line {_line(text, problem['loc'])}: {key}: {message}")
        raise InputError("\n".join(problems)) from None


def _line(text: str, location: tuple[int | str, ...]) -> int:
    """The line of a key, or else of the table that should hold it."""
    position, pattern = 0, ""
    for part in location:
        if isinstance(part, str):
            pattern = rf"""(?m)^[^#\n]*?(?<![\w-])["']?{re.escape(part)}["']?\s*[=\].]"""
        matches = list(re.compile(pattern).finditer(text, text.rfind("\n", 0, position) + 1))
        index = part if isinstance(part, int) else 0
        if index < len(matches):
            position = matches[index].end()
    return text.count("\n", 0, position) + 1
