"""Joining a Ray cluster, or starting a private one."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import joblib
import ray

from tolka.errors import InputError
from tolka_models.errors import describe

LOCAL = "local"
PRIVATE = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # The second means loopback.


@contextmanager
def connected(address: str) -> Iterator[None]:
    if address.startswith("ray://"):
        raise InputError("Ray Data is unreliable over ray://. Run this on a node of the cluster, with --ray auto")
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address == LOCAL:
            os.environ.update(PRIVATE)
            # Ray has no public setting for either, so its version is pinned, and `patch` fails if a name has gone.
            # It has read the second variable already. And even with the dashboard and usage reports off, its API
            # server would ask the clouds' metadata services.
            patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False).start()
            with patch("ray._private.node.Node.start_api_server"):
                ray.init(LOCAL, num_cpus=joblib.cpu_count(), include_dashboard=False, **quiet)
        else:
            ray.init(address, **quiet)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"Cannot join Ray at {address}: {describe(error)}") from None
    try:
        yield
    finally:
        ray.shutdown()
