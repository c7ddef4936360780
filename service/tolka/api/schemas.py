"""What the protocols' requests and replies have in common."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

Code = Annotated[str, Field(min_length=1, max_length=32)]


class ErrorReply(BaseModel):
    error: str


def error_replies(model: type[BaseModel] = ErrorReply) -> dict[int | str, dict[str, Any]]:
    return {kind: {"model": model} for kind in ("4XX", "5XX")}


def listed(value: object) -> list[Any]:
    """A form gives a field that comes once as itself."""
    return value if isinstance(value, list) else [value]
