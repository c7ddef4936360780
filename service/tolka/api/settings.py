"""The server's limits and rules of access."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

MAX_QUEUE = 20_000
SENTENCE_CACHE = 16  # MB


@dataclass(frozen=True)
class ServerSettings:
    """docs/server.md describes each."""

    max_body_bytes: int = 1_000_000
    max_file_bytes: int = 10_000_000
    max_marks: int = 350_000
    max_texts: int = 10_000
    max_requests: int = 1000
    api_keys: Mapping[str, str | None] = field(default_factory=dict)  # Each with its own rate limit, if it has one.
    rate_limit: str | None = None
    rate_storage: str = "memory://"
    cors_origin: Sequence[str] = ()
    allowed_host: Sequence[str] = ()  # With none, any is.
    downloads: Path | None = None
    glossary_store: Path | None = None
