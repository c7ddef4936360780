"""A server's process: its settings, and how it stops."""

from contextlib import suppress
from typing import Any

import uvicorn
from fastapi import FastAPI


class Server(uvicorn.Server):
    """Asked to stop, it keeps its port open until the files that it has accepted are translated and fetched."""

    def __init__(self, app: FastAPI, **config: Any) -> None:
        super().__init__(uvicorn.Config(app, access_log=False, **config))
        self._jobs = app.state.file_jobs

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) and bool(self.force_exit or self._jobs.wind_down())


def run_server(app: FastAPI, host: str, port: int, root_path: str) -> None:
    allow_many_connections()
    with suppress(KeyboardInterrupt):
        Server(app, host=host, port=port, root_path=root_path).run()


def allow_many_connections() -> None:
    """The usual limit of 1,024 open files would drop the connections that ought to get a refusal."""
    with suppress(ImportError, ValueError):  # Windows has no such limit, and macOS may refuse.
        import resource

        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
