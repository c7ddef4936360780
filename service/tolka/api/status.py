"""What is loaded, and how it is doing."""

import asyncio
from typing import Literal

from fastapi import APIRouter, HTTPException, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from tolka.api.schemas import error_replies
from tolka.api.service import Service
from tolka.errors import EngineError
from tolka.processes import runtime
from tolka_models.bundle import Bundle
from tolka_models.languages import language_pairs


class PVQInfo(BaseModel):
    mode: str
    clusters: int
    shared_dims: int
    exclusive_dims: int


class ModelInfo(BaseModel):
    name: str
    licence: str
    loaded: bool
    pairs: list[tuple[str, str]]
    bytes: int
    embedding_bytes: int
    decoder: str
    context_gate: bool
    bidirectional: bool
    pvq: PVQInfo | None


class Status(BaseModel):
    status: Literal["ok"] = "ok"


def routes(service: Service) -> APIRouter:
    router, translator = APIRouter(tags=["status"], responses=error_replies()), service.translator

    @router.get("/models")
    def models() -> list[ModelInfo]:
        """The models that requests can use. Sizes are those of the stored bundle."""
        return [_info(bundle, name in translator.models) for name, bundle in translator.catalogue.bundles.items()]

    async def healthy() -> runtime.Status:
        try:
            status = await asyncio.wrap_future(translator.status())
        except EngineError as error:
            raise HTTPException(503, str(error)) from None
        if status.problem:
            raise HTTPException(503, status.problem)
        return status

    @router.get("/health")
    async def health() -> Status:
        """503 when a decode worker or a process has died or is stuck."""
        await healthy()
        return Status()

    @router.get("/ready")
    async def ready() -> Status:
        """503 when the service is not healthy or is too busy even for a new client."""
        if full := (await healthy()).full:
            raise HTTPException(503, f"The queue of {min(full)} is full")
        if service.in_progress.full:
            raise HTTPException(503, "The most requests are in progress")
        return Status()

    @router.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """Metrics in Prometheus's text format."""
        status = await asyncio.wrap_future(translator.status())
        return Response(service.metrics.text(status), media_type=CONTENT_TYPE_LATEST)

    return router


def _info(bundle: Bundle, loaded: bool) -> ModelInfo:
    spec = bundle.description.spec
    pvq = None
    if spec.pvq:
        pvq = PVQInfo(shared_dims=spec.width - spec.pvq.exclusive_dims, **spec.pvq.model_dump())
    return ModelInfo(
        name=bundle.description.name,
        licence=bundle.description.licence,
        loaded=loaded,
        pairs=language_pairs(bundle.description.targets()),
        bytes=bundle.size(),
        embedding_bytes=bundle.embedding_size(),
        decoder=spec.decoder,
        context_gate=spec.context_gate,
        bidirectional=spec.bidirectional,
        pvq=pvq,
    )
