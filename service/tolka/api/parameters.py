"""A request's fields, from JSON, a form or the query, with the body bounded while it is read."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect
from starlette.types import Message

from tolka.errors import InputError
from tolka_models.errors import describe

SILENCE = 60  # Seconds without a byte of an unfinished body.
MAX_FIELDS = 20_000
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"

Fields = TypeVar("Fields", bound=BaseModel)
_OBJECT = TypeAdapter(dict[str, Any])


@asynccontextmanager
async def read_fields(request: Request, limit: int) -> AsyncIterator[dict[str, Any]]:
    """A field that a form repeats is a list. An uploaded file is open until the block ends."""
    bounded, kind = _bounded(request, limit), request.headers.get("content-type", "").lower()
    try:
        fields = _form(request.scope["query_string"])
        if kind.startswith(MULTIPART):
            form = await bounded.form(max_files=1, max_fields=MAX_FIELDS, max_part_size=limit)
            fields |= _gathered(form.multi_items())
        elif body := await bounded.body():
            is_form = kind.startswith(FORM) and not body.startswith(b"{")  # Many clients call any body a form.
            fields |= _form(body) if is_form else _OBJECT.validate_json(body)
    except ClientDisconnect:
        raise InputError("The client left before sending the whole request") from None
    except ValidationError as error:
        raise InputError(f"The body is not a JSON object: {describe(error)}") from None
    except (LookupError, ValueError) as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else describe(error)
        raise InputError(f"The form is not valid: {cause}") from None
    try:
        yield fields
    finally:
        await bounded.close()


def checked(fields: dict[str, Any], model: type[Fields]) -> Fields:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InputError(describe(error)) from None


def documented(model: type[BaseModel], *kinds: str) -> dict[str, Any]:
    """What OpenAPI says of a body that a route reads itself."""
    content = {kind: {"schema": model.model_json_schema()} for kind in kinds or ("application/json", FORM)}
    return {"requestBody": {"required": True, "content": content}}


def _form(data: bytes) -> dict[str, Any]:
    return _gathered(parse_qsl(data.decode(), keep_blank_values=True, errors="strict", max_num_fields=MAX_FIELDS))


def _gathered(items: list[tuple[str, Any]]) -> dict[str, Any]:
    lists: dict[str, list[Any]] = {}
    for name, value in items:
        lists.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in lists.items()}


def _bounded(request: Request, limit: int) -> Request:
    size = 0

    async def receive() -> Message:
        nonlocal size
        try:
            async with asyncio.timeout(SILENCE):
                message = await request.receive()
        except TimeoutError:
            raise HTTPException(408, f"The body stalled for {SILENCE} s") from None
        size += len(message.get("body", b""))
        if size > limit:
            raise HTTPException(413, f"The request is too large: the limit is {limit} bytes")
        return message

    return Request(request.scope, receive)
