"""Reading a recipe from TOML, with the line of each mistake."""

import re
import tomllib
from pathlib import Path

from pydantic import (
    ValidationError,
)

from tolka.errors import InputError
from tolka_train.recipe import Recipe


def read_recipe(path: Path, name: str = "model", **overrides: str | None) -> Recipe:
    """`name` is for a recipe that states none."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        given = {key: value for key, value in overrides.items() if value}
        recipe = Recipe.model_validate({"name": name} | tomllib.loads(text) | given)
        if recipe.architecture:
            recipe.check(recipe.architecture)
        return recipe
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(f"{path}: {error}") from None
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            message = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"]
            location = problem["loc"]
            if location[:1] == ("stage",):
                location = location[:2] + location[3:]  # Without the stage's kind, which is no key.
            keys = ".".join(part for part in location if isinstance(part, str))
            problems.append(
                f"{path}: line {_line(text, location)}: {keys}: {message}" if keys else f"{path}: {message}"
            )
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
