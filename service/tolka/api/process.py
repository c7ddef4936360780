"""The settings of a server's process."""

import os
import sys
from contextlib import suppress

from tolka.engine.kernels.attention import attend

SWITCH_SECONDS = 0.0005  # A decoder step takes the GIL dozens of times, and must not wait long for a request's parsing.
RESTARTED = "_TOLKA_RESTARTED"


def prepare(may_restart: bool) -> None:
    """Call it once the models are loaded, and before the port opens."""
    # Building graphs and compiling kernels leave 200 MB behind. Started again, the process finds both done.
    built = "onnx" in sys.modules or attend.stats.cache_misses
    if built and may_restart and os.name == "posix" and RESTARTED not in os.environ:
        os.execve(sys.executable, sys.orig_argv, os.environ | {RESTARTED: "1"})
    sys.setswitchinterval(SWITCH_SECONDS)
    allow_many_connections()


def allow_many_connections() -> None:
    """The usual limit of 1,024 open files would drop the connections that ought to get a refusal."""
    with suppress(ImportError, ValueError):  # Windows has no such limit, and macOS may refuse.
        import resource

        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
