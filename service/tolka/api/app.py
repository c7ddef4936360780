"""The FastAPI application, over a translator that works without it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from tolka.api import deepl, files, google, libretranslate, page, status
from tolka.api.errors import ErrorMiddleware, error_reply
from tolka.api.file_jobs import FileJobs
from tolka.api.metrics import MetricsMiddleware
from tolka.api.origins import OriginMiddleware
from tolka.api.service import Service
from tolka.api.settings import ServerSettings
from tolka.pipeline.loop import DaemonThreads
from tolka.translator import Translator
from tolka_models.errors import TolkaError

SWEEP_SECONDS = 60


def create_app(translator: Translator, settings: ServerSettings | None = None) -> FastAPI:
    settings = settings or ServerSettings()
    service = Service(translator, settings)
    jobs = FileJobs(service)

    async def sweep() -> None:
        while True:
            await run_in_threadpool(jobs.store.sweep)
            await asyncio.sleep(SWEEP_SECONDS)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        asyncio.get_running_loop().set_default_executor(DaemonThreads())  # FairThreads bounds them.
        sweeping = asyncio.create_task(sweep())
        yield
        await jobs.finish()
        sweeping.cancel()

    app = FastAPIOffline(
        title="Tolka", version=version("tolka"), redoc_url=None, redirect_slashes=False, lifespan=lifespan
    )
    app.state.service, app.state.file_jobs = service, jobs
    for router in (
        libretranslate.routes(service),
        files.routes(service, jobs),
        deepl.routes(service, jobs),
        google.routes(service),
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
        app.add_exception_handler(kind, error_reply)
    return app
