"""Default sizes and limits."""

from dataclasses import dataclass

BATCH_ROWS = 128
CACHE_TOKENS = 16384


@dataclass(frozen=True)
class Limits:
    """What the server accepts."""

    max_body_bytes: int = 1_000_000
    max_texts: int = 10_000
    max_queue: int = 20_000
