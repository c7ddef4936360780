"""Bergamot on a folder of Firefox's files, for Python 3.10. Each line in or out is a JSON list of texts."""

import json
import os
import sys
from importlib.util import find_spec
from pathlib import Path

# Importing the package itself would ask a public server for a list of models.
sys.path.insert(0, str(Path(find_spec("bergamot").origin).parent))
from _bergamot import ResponseOptions, Service, ServiceConfig, VectorString


def main(folder: Path) -> None:
    vocabularies = sorted(map(str, folder.glob("*vocab*.spm")))
    config = {
        "models": [str(next(folder.glob("model.*.bin")))],
        "vocabs": [vocabularies[0], vocabularies[-1]],
        "beam-size": 1,
        "mini-batch-words": 1024,
        "max-length-break": 128,
        "max-length-factor": 2.0,
        "skip-cost": True,
        "alignment": "soft",
        "ssplit-mode": "paragraph",
        "gemm-precision": "int8shiftAlphaAll",
    }
    if shortlist := next(folder.glob("lex.*.bin"), None):
        config["shortlist"] = [str(shortlist), False]
    service = Service(ServiceConfig(numWorkers=len(os.sched_getaffinity(0))))
    model = service.modelFromConfig(json.dumps(config))
    for line in sys.stdin:
        responses = service.translate(model, VectorString(json.loads(line)), ResponseOptions())
        print(json.dumps([response.target.text for response in responses]), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
