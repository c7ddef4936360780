"""What the protocols' requests and replies have in common."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, model_validator

Code = Annotated[str, Field(min_length=1, max_length=32)]


class Options(BaseModel):
    """An option that is null or blank counts as left out. A text that must be there may be empty."""

    @model_validator(mode="before")
    @classmethod
    def _stated(cls, fields: object) -> object:
        if not isinstance(fields, dict):
            return fields
        required = {name for name, field in cls.model_fields.items() if field.is_required()}
        return {name: value for name, value in fields.items() if name in required or value not in (None, "")}


class ErrorReply(BaseModel):
    error: str
    code: str | None = Field(None, description="key, not_installed, encoding or rate_limit, if that is the cause.")


def error_replies(model: type[BaseModel] = ErrorReply) -> dict[int | str, dict[str, Any]]:
    return {kind: {"model": model} for kind in ("4XX", "5XX")}


def listed(value: object) -> list[Any]:
    """A form gives a field that comes once as itself."""
    return value if isinstance(value, list) else [value]
