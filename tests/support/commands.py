"""The real command line, in a process of its own."""

import os
import subprocess
import sys

TOLKA = [sys.executable, "-m", "tolka"]
GERMAN = ["translate", "--from", "en", "--to", "de"]


def tolka(*arguments, stdin=b"", **variables):
    command, variables = [*TOLKA, *map(str, arguments)], {name: str(value) for name, value in variables.items()}
    return subprocess.run(command, input=stdin, capture_output=True, env=os.environ | variables, timeout=300)
