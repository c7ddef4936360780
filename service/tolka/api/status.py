"""What is loaded, and how it is doing."""

from typing import Literal

from fastapi import APIRouter, HTTPException, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from tolka.api.metrics import Metrics
from tolka.translator import Translator
from tolka_models.bundle import Bundle


class PVQInfo(BaseModel):
    mode: str
    clusters: int
    shared_dims: int
    exclusive_dims: int


class ModelInfo(BaseModel):
    name: str
    pairs: list[tuple[str, str]]
    bytes: int
    embedding_bytes: int
    decoder: str
    context_gate: bool
    bidirectional: bool
    pvq: PVQInfo | None


class Status(BaseModel):
    status: Literal["ok"] = "ok"


def routes(translator: Translator, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["status"])
    loaded = [_info(model.bundle) for model in translator.models.values()]

    @router.get("/models")
    async def models() -> list[ModelInfo]:
        """The loaded models. Sizes are those of the stored bundle."""
        return loaded

    @router.get("/health")
    async def health() -> Status:
        """503 when a decode worker has died."""
        for name, model in translator.models.items():
            if not model.engine.alive:
                raise HTTPException(503, f"A worker of {name} has stopped")
        return Status()

    @router.get("/ready")
    async def ready() -> Status:
        """503 when the service is not healthy or a queue is full."""
        for name, model in translator.models.items():
            if model.engine.scheduler.full:
                raise HTTPException(503, f"The queue of {name} is full")
        return await health()

    @router.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """Metrics in Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return router


def _info(bundle: Bundle) -> ModelInfo:
    spec = bundle.description.spec
    pvq = None
    if spec.pvq:
        pvq = PVQInfo(shared_dims=spec.width - spec.pvq.exclusive_dims, **spec.pvq.model_dump())
    return ModelInfo(
        name=bundle.description.name,
        pairs=[(pair.source, pair.target) for pair in bundle.description.pairs],
        bytes=bundle.size(),
        embedding_bytes=bundle.embedding_size(),
        decoder=spec.decoder,
        context_gate=spec.context_gate,
        bidirectional=spec.bidirectional,
        pvq=pvq,
    )
