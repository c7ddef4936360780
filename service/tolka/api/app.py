"""The FastAPI application, over a translator that works without it."""

import asyncio
import logging
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from tolka.api import deepl, files, libretranslate, page, status
from tolka.api.file_jobs import FileJobs
from tolka.api.metrics import MetricsMiddleware
from tolka.api.origins import check_host, check_origin
from tolka.api.service import Service
from tolka.api.settings import ServerSettings
from tolka.errors import InputError, OverloadedError
from tolka.pipeline.loop import DaemonThreads
from tolka.translator import Translator
from tolka_models.errors import TolkaError

SWEEP_SECONDS = 60

log = logging.getLogger("tolka")


def create_app(translator: Translator, settings: ServerSettings | None = None) -> FastAPI:
    settings = settings or ServerSettings()
    service = Service(translator, settings)
    jobs = FileJobs(service)

    async def sweep() -> None:
        while True:
            await run_in_threadpool(jobs.downloads.sweep)
            await asyncio.sleep(SWEEP_SECONDS)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(DaemonThreads())  # FairThreads bounds them.
        sweeping = asyncio.create_task(sweep())
        yield
        sweeping.cancel()

    app = FastAPI(title="Tolka", version=version("tolka"), redoc_url=None, redirect_slashes=False, lifespan=lifespan)
    app.state.service, app.state.file_jobs = service, jobs
    for router in (
        libretranslate.routes(service),
        files.routes(service, jobs),
        deepl.routes(service),
        status.routes(service),
        page.routes(),
    ):
        app.include_router(router)
    app.add_middleware(ErrorMiddleware)
    app.add_middleware(OriginMiddleware, settings=settings)
    app.add_middleware(MetricsMiddleware, metrics=service.metrics)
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


class OriginMiddleware:
    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                check_host((request := Request(scope)).headers, self._settings.allowed_host)
                check_origin(request.headers, self._settings.cors_origin)
            except HTTPException as refusal:
                return await (await _error_reply(request, refusal))(scope, receive, send)
        await self._app(scope, receive, send)


class ErrorMiddleware:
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
