"""Enforce the bound on a request's size."""

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect


async def read_body(request: Request, limit: int) -> bytes:
    """The request's body, refused as soon as it passes `limit` bytes."""
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise HTTPException(413, f"The request is too large: the limit is {limit} bytes")
    except ClientDisconnect:
        raise HTTPException(400, "The client left before sending the whole request") from None
    return bytes(body)
