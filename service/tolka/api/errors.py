"""Failures as HTTP replies, in the shape of the protocol that was asked."""

import logging
import traceback
from collections.abc import Mapping

from fastapi import Request
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from tolka.errors import EncodingError, InputError, NotInstalledError, OverloadedError
from tolka_models.errors import TolkaError

GOOGLE_PREFIX, DEEPL_PREFIXES = "/language/translate/v2", ("/v2/", "/v3/")

_CODES = {EncodingError: "encoding", NotInstalledError: "not_installed"}

log = logging.getLogger("tolka")


class ApiError(HTTPException):
    """`code` names a cause that a program can act on."""

    def __init__(
        self, status: int, message: str, code: str | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, message, headers)
        self.code = code


def api_error(error: Exception) -> ApiError:
    """Of an unforeseen one it logs where it arose, but not its message, which may quote the request."""
    if isinstance(error, ApiError):
        return error
    if isinstance(error, HTTPException):
        return ApiError(error.status_code, error.detail, headers=error.headers)
    if isinstance(error, OverloadedError):
        return ApiError(503, str(error), headers={"Retry-After": "5"})
    if isinstance(error, InputError):
        return ApiError(400, str(error), _CODES.get(type(error)))
    if isinstance(error, TolkaError):
        return ApiError(500, str(error))
    log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return ApiError(500, "The server failed; its log says where")


async def error_reply(request: Request, cause: Exception) -> JSONResponse:
    error, path = api_error(cause), request.scope["path"].removeprefix(request.scope.get("root_path", ""))
    body: dict[str, object]
    if path.startswith(GOOGLE_PREFIX):
        details = [{"message": error.detail, "domain": "global", "reason": error.code or "invalid"}]
        body = {"error": {"code": error.status_code, "message": error.detail, "errors": details}}
    else:
        body = {"message" if path.startswith(DEEPL_PREFIXES) else "error": error.detail}
        body |= {"code": error.code} if error.code else {}
    return JSONResponse(body, error.status_code, error.headers)


class ErrorMiddleware:
    """For what no handler has answered."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._app(scope, receive, send)
        except Exception as error:
            if scope["type"] != "http":
                raise
            await (await error_reply(Request(scope), error))(scope, receive, send)
