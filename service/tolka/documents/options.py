"""How a file is to be read."""

from dataclasses import dataclass

MAX_MARKS = 5_000_000  # Tags and the like. Each can take 700 bytes of memory, however few it has in the file.


@dataclass(frozen=True)
class FileOptions:
    format: str | None = None
    encoding: str | None = None  # For a file that states none.
    columns: tuple[str, ...] = ()
    max_marks: int = MAX_MARKS
    anchors: frozenset[str] = frozenset()  # Those that other pages link to.
    plural_forms: str = ""  # The rule of the PO file that the result is for.
    spelling: str = "the argument `{}`"  # How the interface in use names an option.

    def named(self, option: str) -> str:
        return self.spelling.format(option)
