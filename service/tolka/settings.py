"""Default sizes and limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

BATCH_ROWS = 192
CACHE_TOKENS = 32768
MODEL_MEMORY = 4096  # MB
MAX_QUEUE = 20_000
SENTENCE_CACHE = 16  # MB, in a server.


@dataclass(frozen=True)
class ServerSettings:
    """docs/server.md describes each."""

    max_body_bytes: int = 1_000_000
    max_file_bytes: int = 10_000_000
    max_texts: int = 10_000
    max_requests: int = 1000
    api_keys: Mapping[str, str | None] = field(default_factory=dict)  # Each with its own rate limit, if it has one.
    rate_limit: str | None = None
    rate_storage: str = "memory://"
    cors_origin: Sequence[str] = ()
    downloads: Path | None = None
