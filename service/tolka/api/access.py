"""API keys and rate limits."""

import hashlib
import hmac
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import limits
from fastapi import HTTPException
from limits.errors import ConfigurationError, StorageError
from limits.storage import storage_from_string
from limits.strategies import MovingWindowRateLimiter

from tolka.api.errors import ApiError
from tolka.api.settings import ServerSettings
from tolka.errors import InputError, OverloadedError


@dataclass(frozen=True)
class Caller:
    account: str  # Its key's digest, or empty on a server without keys.
    address: str
    owner: str  # The digest of whichever key it sent. What it stores is private to that.

    @property
    def name(self) -> str:
        """Whom limits are for: its key, or else its address."""
        return self.account or self.address


class Access:
    """Keys are held only as digests. Without keys, the rate limit is for each address."""

    def __init__(self, settings: ServerSettings) -> None:
        self.needs_key = bool(settings.api_keys)
        keys: Mapping[str, str | None] = settings.api_keys
        self._rates = {_digest(key): _rates(own or settings.rate_limit) for key, own in keys.items()}
        self._rates = self._rates or {"": _rates(settings.rate_limit)}
        try:
            self._limiter = MovingWindowRateLimiter(storage_from_string(settings.rate_storage, wrap_exceptions=True))
        except (ConfigurationError, NotImplementedError) as error:
            raise InputError(f"Cannot use that rate storage: {type(error).__name__}") from None

    def caller(self, key: object, address: str, missing_status: int) -> Caller:
        """GNOME Dialect knows the two refusals by their very words."""
        digest = _digest(text) if (text := str(key or "").strip()) else ""
        if not self.needs_key:
            return Caller("", address, digest)
        if not digest:
            raise ApiError(missing_status, "Please contact the server operator to obtain an API key", "key")
        if not sum(hmac.compare_digest(digest, known) for known in self._rates):
            raise ApiError(403, "Invalid API key", "key")
        return Caller(digest, "", digest)

    def is_limited(self, caller: Caller) -> bool:
        return bool(self._rates[caller.account])

    def charge(self, caller: Caller, texts: int) -> None:
        """Count some texts against the caller's limits. It may wait for the storage."""
        rates, name = self._rates[caller.account], caller.name
        if small := next((rate for rate in rates if texts > rate.amount), None):
            message = f"By its length the request counts as {texts} texts, and the rate limit is {small}"
            raise ApiError(400, message, "rate_limit")
        try:
            for rate in rates:
                if not self._limiter.hit(rate, name, cost=texts):
                    wait = math.ceil(self._limiter.get_window_stats(rate, name).reset_time - time.time())
                    raise HTTPException(429, f"Slowdown: {rate}", {"Retry-After": str(max(wait, 1))})
        except StorageError:
            raise OverloadedError("The rate storage does not answer; try again shortly") from None


def read_keys(path: Path) -> dict[str, str | None]:
    """A UTF-8 file with a key on each line, and after it perhaps its own rate limit. `#` begins a comment line."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
    keys: dict[str, str | None] = {}
    for number, line in enumerate(lines, 1):
        if (words := line.split(maxsplit=1)) and not words[0].startswith("#"):
            key, rate = words[0], "".join(words[1:]).strip() or None
            try:
                _rates(rate)
            except InputError:  # Its message could show a key.
                raise InputError(f"{path}: line {number} has no valid rate limit after its key") from None
            if not key.isprintable() or keys.setdefault(key, rate) != rate:
                raise InputError(f"{path}: line {number} has an invisible character, or a second limit for a key")
    if not keys:
        raise InputError(f"{path} has no key")
    return keys


def _rates(text: str | None) -> list[limits.RateLimitItem]:
    try:
        return sorted(limits.parse_many(text), key=lambda rate: rate.get_expiry()) if text else []
    except ValueError:
        raise InputError(f"{text!r} is not a rate limit such as 600/minute") from None


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
