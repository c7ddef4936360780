"""Characters that a model's vocabulary lacks."""

from collections.abc import Sequence

from tolka_models.tokenizer import UNKNOWN_MARK


def restore_unknowns(translation: str, runs: Sequence[str]) -> str:
    """Put the source's unknown `runs` in place of the translation's marks, if there are as many of each."""
    parts = translation.split(UNKNOWN_MARK)
    if len(parts) != len(runs) + 1:
        return translation
    return "".join(part + run for part, run in zip(parts, [*runs, ""], strict=True))
