"""Keeping other sites' pages out. A browser lets any page post a form to any address, loopback included."""

import ipaddress
import socket
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from tolka.api.errors import error_reply
from tolka.api.settings import ServerSettings

# No public name server answers for these. Containers reach their host by the last two.
LOCAL_NAMES = ("localhost", "host.docker.internal", "host.containers.internal")


class OriginMiddleware:
    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                check_host((request := Request(scope)).headers, self._settings.allowed_host)
                check_origin(request.headers, self._settings.cors_origin)
            except HTTPException as refusal:
                return await (await error_reply(request, refusal))(scope, receive, send)
        await self._app(scope, receive, send)


def is_loopback(host: str) -> bool:
    """Whether a server that listens there can be reached only from this machine."""
    try:
        return all(_is_loopback_address(str(info[4][0])) for info in socket.getaddrinfo(host, None))
    except OSError, UnicodeError:
        return False


def check_host(headers: Headers, allowed: Collection[str]) -> None:
    """A page whose own name has been made to point here counts as ours to a browser. Only `Host` shows it."""
    if not allowed or "*" in allowed or "host" not in headers:
        return
    name = _host_name(headers["host"])
    is_local = name in LOCAL_NAMES or name.endswith(".localhost") or _is_loopback_address(name)
    if not is_local and not (name and name in map(_host_name, allowed)):
        raise HTTPException(403, "This server does not answer to that host name; start it with --allowed-host NAME")


def check_origin(headers: Headers, listed: Collection[str]) -> None:
    """Programs send no origin, and browser extensions have schemes of their own. Any page can send `null`."""
    origin = headers.get("origin", "")
    scheme, _, host = origin.lower().partition("://")
    if scheme not in ("http", "https", "null") or origin in listed or "*" in listed:
        return
    # Where a proxy has changed the host, the browser still says whose page it is.
    if host != headers.get("host", "?").lower() and headers.get("sec-fetch-site") not in ("same-origin", "none"):
        raise HTTPException(403, "Pages of other sites may not call this server; start it with --cors-origin ORIGIN")


def _host_name(host: str) -> str:
    with suppress(ValueError):
        if (parts := urlsplit(f"//{host}")).netloc == host and "@" not in host:
            return (parts.hostname or "").removesuffix(".")
    return ""


def _is_loopback_address(name: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(name).is_loopback
    return False
