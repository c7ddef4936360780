"""The FastAPI application, over a translator that works without it."""

from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from tolka.api import libretranslate, status
from tolka.api.metrics import Metrics, MetricsMiddleware
from tolka.errors import InputError, OverloadedError
from tolka.settings import Limits
from tolka.translator import Translator
from tolka_models.errors import TolkaError


def create_app(translator: Translator, limits: Limits | None = None) -> FastAPI:
    app = FastAPI(title="Tolka", version=version("tolka"), redoc_url=None)
    metrics = Metrics(translator)
    app.include_router(libretranslate.routes(translator, limits or Limits(), metrics))
    app.include_router(status.routes(translator, metrics))
    app.add_middleware(MetricsMiddleware, metrics=metrics)
    for kind in (TolkaError, HTTPException):
        app.add_exception_handler(kind, _error_reply)
    return app


async def _error_reply(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, OverloadedError):
        return JSONResponse({"error": str(error)}, 503, {"Retry-After": "5"})
    return JSONResponse({"error": str(error)}, 400 if isinstance(error, InputError) else 500)
