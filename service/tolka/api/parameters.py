"""A request's fields, from JSON, a form or the query, with the body bounded while it is read."""

import asyncio
from collections.abc import Callable
from typing import Any, Self
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from pydantic import BaseModel, TypeAdapter, ValidationError
from starlette.formparsers import MultiPartParser
from starlette.requests import ClientDisconnect
from starlette.types import Message

from tolka.errors import InputError
from tolka_models.errors import describe

SILENCE = 60  # Seconds without a byte of an unfinished body.
MAX_FIELDS = 20_000
UPLOAD_FIELDS, UPLOAD_FIELD_BYTES = 50, 20_000  # Beside a file.
JSON, FORM, MULTIPART = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"

_OBJECT = TypeAdapter(dict[str, Any])


class Body:
    """A request's body, of at most `limit` bytes. An uploaded file is open until the `async with` block ends."""

    def __init__(self, request: Request, limit: int, upload: bool) -> None:
        self.size = 0
        self._limit, self._receive = limit, request.receive
        self._request = Request(request.scope, self._bounded)
        self._kind = request.headers.get("content-type", "").lower()
        self._spools = upload and is_multipart(request)
        self._on_chunk: Callable[[], None] = lambda: None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._request.close()

    @property
    def in_memory(self) -> int:
        """A large file goes to disk."""
        return min(self.size, MultiPartParser.spool_max_size) if self._spools else self.size

    async def fields(self, on_chunk: Callable[[], None]) -> dict[str, Any]:
        """A field that a form repeats is a list."""
        self._on_chunk = on_chunk
        try:
            fields = _form(self._request.scope["query_string"])
            if is_multipart(self._request):
                count, size = (UPLOAD_FIELDS, UPLOAD_FIELD_BYTES) if self._spools else (MAX_FIELDS, self._limit)
                form = await self._request.form(max_files=1, max_fields=count, max_part_size=size)
                fields |= _gathered(form.multi_items())
            elif body := b"".join([chunk async for chunk in self._request.stream()]):  # `body` would keep a copy.
                # Many clients call any body a form.
                is_form = self._kind.startswith(FORM) and not body.startswith(b"{")
                fields |= _form(body) if is_form else _OBJECT.validate_json(body)
            return fields
        except ClientDisconnect:
            raise InputError("The client left before sending the whole request") from None
        except ValidationError as error:
            raise InputError(f"The body is not a JSON object: {describe(error)}") from None
        except (LookupError, ValueError) as error:
            cause = "it is not UTF-8" if isinstance(error, UnicodeError) else describe(error)
            raise InputError(f"The form is not valid: {cause}") from None

    async def _bounded(self) -> Message:
        try:
            async with asyncio.timeout(SILENCE):
                message = await self._receive()
        except TimeoutError:
            raise HTTPException(408, f"The body stalled for {SILENCE} s") from None
        self.size += len(message.get("body", b""))
        if self.size > self._limit:
            raise HTTPException(413, f"The request is too large: the limit is {self._limit} bytes")
        self._on_chunk()
        return message


def is_multipart(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith(MULTIPART)


def checked[Fields: BaseModel](fields: dict[str, Any], model: type[Fields]) -> Fields:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InputError(describe(error)) from None


def documented(model: type[BaseModel], *kinds: str) -> dict[str, Any]:
    """What OpenAPI says of a body that a route reads itself."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})
    content = {kind: {"schema": _inlined(schema, definitions)} for kind in kinds or (JSON, FORM)}
    return {"requestBody": {"required": True, "content": content}}


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    if not isinstance(schema, dict):
        return schema
    schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    return {name: _inlined(part, definitions) for name, part in schema.items()}


def _form(data: bytes) -> dict[str, Any]:
    return _gathered(parse_qsl(data.decode(), keep_blank_values=True, errors="strict", max_num_fields=MAX_FIELDS))


def _gathered(items: list[tuple[str, Any]]) -> dict[str, Any]:
    lists: dict[str, list[Any]] = {}
    for name, value in items:
        lists.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in lists.items()}
