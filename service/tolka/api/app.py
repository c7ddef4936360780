"""The FastAPI application, over a translator that works without it."""

import asyncio
import logging
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from tolka.api import deepl, files, libretranslate, page, status
from tolka.api.desk import Desk
from tolka.api.downloads import Downloads
from tolka.api.metrics import MetricsMiddleware
from tolka.errors import InputError, OverloadedError
from tolka.settings import ServerSettings
from tolka.translator import Translator
from tolka_models.errors import TolkaError

SWEEP_SECONDS = 60

log = logging.getLogger("tolka")


def create_app(translator: Translator, settings: ServerSettings | None = None) -> FastAPI:
    settings = settings or ServerSettings()
    desk, scratch = Desk(translator, settings), TemporaryDirectory(prefix="tolka-")
    downloads = Downloads(settings.downloads or Path(scratch.name))

    async def sweep() -> None:
        while True:
            await run_in_threadpool(downloads.sweep)
            await asyncio.sleep(SWEEP_SECONDS)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with scratch:
            sweeping = asyncio.create_task(sweep())
            yield
            sweeping.cancel()

    app = FastAPI(title="Tolka", version=version("tolka"), redoc_url=None, redirect_slashes=False, lifespan=lifespan)
    for router in (
        libretranslate.routes(desk),
        files.routes(desk, downloads),
        deepl.routes(desk),
        status.routes(desk),
        page.routes(),
    ):
        app.include_router(router)
    app.add_middleware(Discreet)
    app.add_middleware(MetricsMiddleware, metrics=desk.metrics)
    if settings.cors_origin:
        app.add_middleware(CORSMiddleware, allow_origins=settings.cors_origin, allow_methods=["*"], allow_headers=["*"])
    for kind in (TolkaError, HTTPException):
        app.add_exception_handler(kind, _error_reply)
    return app


async def _error_reply(request: Request, error: Exception) -> JSONResponse:
    """In the shape of the dialect that was asked."""
    path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
    field = "message" if path.startswith(deepl.PREFIX + "/") else "error"
    if isinstance(error, HTTPException):
        return JSONResponse({field: error.detail}, error.status_code, error.headers)
    if isinstance(error, OverloadedError):
        return JSONResponse({field: str(error)}, 503, {"Retry-After": "5"})
    return JSONResponse({field: str(error)}, 400 if isinstance(error, InputError) else 500)


class Discreet:
    """Logs where an unforeseen error arose, but not its message, which may quote the request."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._app(scope, receive, send)
        except Exception as error:
            if scope["type"] != "http":
                raise
            log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
            reply = await _error_reply(Request(scope), TolkaError("The server failed; its log says where"))
            await reply(scope, receive, send)
