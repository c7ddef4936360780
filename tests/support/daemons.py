"""A real nginx, and other programs that listen on loopback."""

import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.paths import ROOT
from tests.support.server import is_listening, until


@contextmanager
def daemon(port, program, *arguments):
    path = (
        shutil.which(program) or shutil.which(program, path="/usr/sbin") or pytest.skip(f"{program} is not installed")
    )
    with subprocess.Popen([path, *map(str, arguments)]) as process:
        try:
            until(lambda: is_listening(port))
            yield
        finally:
            process.terminate()


def nginx(folder, ports):
    """With deploy/nginx.conf, and these `ports` for its 8000, 8001 and 8002."""
    block = re.sub(r"(?<=:)800\d", lambda match: str(ports[match[0]]), (ROOT / "deploy/nginx.conf").read_text())
    paths = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{ {paths} {block} }}"
    )
    return daemon(ports["8000"], "nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr")
