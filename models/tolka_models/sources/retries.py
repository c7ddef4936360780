"""Trying a download again after an error that may pass."""

from collections.abc import Callable

ATTEMPTS = 4
PAUSE = 0.5  # Seconds before the second attempt. It doubles each time.


def with_retries[T](download: Callable[[], T]) -> T:
    import tenacity

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(_may_pass),
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=tenacity.wait_exponential(PAUSE),
        reraise=True,
    )(download)


def _may_pass(error: BaseException | None) -> bool:
    """A busy or failing server, or a connection that broke. The hub's client gives those as its own errors' causes."""
    import httpx2

    if error is None:
        return False
    if (response := getattr(error, "response", None)) is not None:
        return bool(response.status_code in (408, 429) or response.status_code >= 500)
    return isinstance(error, httpx2.NetworkError | httpx2.RemoteProtocolError | httpx2.ReadTimeout) or _may_pass(
        error.__cause__
    )
