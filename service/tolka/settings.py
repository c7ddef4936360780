"""Default sizes and limits."""

from dataclasses import dataclass

BATCH_ROWS = 128
CACHE_TOKENS = 16384
MAX_QUEUE = 20_000


@dataclass(frozen=True)
class Limits:
    """What the server accepts in one request."""

    max_body_bytes: int = 1_000_000
    max_texts: int = 10_000
