"""Checkpoints on the Hugging Face hub, and OPUS-MT's names there."""

import logging
import re
from functools import partial
from pathlib import Path

from tolka_models.bundle import Model
from tolka_models.errors import DownloadError, NotFoundError, describe
from tolka_models.importers import check_architecture, import_model, naming
from tolka_models.importers.checkpoint import CONFIG, PICKLES, SAFETENSORS, SMALL_FILES, Checkpoint, require_torch
from tolka_models.sources import Source
from tolka_models.sources.retries import with_retries

NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
REVISIONS = {"google-t5/t5-small": "df1b051c49625cf57a3d0d8d3863ed4d13564fe4"}
OPUS_NAMES = ("Helsinki-NLP/opus-mt-{}", "Helsinki-NLP/opus-mt-tc-big-{}")  # Some pairs have only the second.
UNUSABLE = {
    "Helsinki-NLP/opus-mt-en-jap": "its jap is not Japanese (Helsinki-NLP/Opus-MT issue 52)",
    "Helsinki-NLP/opus-mt-jap-en": "its jap is not Japanese (Helsinki-NLP/Opus-MT issue 52)",
    "Helsinki-NLP/opus-mt-tc-big-en-ko": "its vocabulary is broken (Helsinki-NLP/OPUS-MT-train issue 81)",
}
DAY = 86_400

log = logging.getLogger("tolka")


def hub_source(name: str) -> Source:
    """The latest revision. If the hub does not answer, the latest in its client's cache."""
    if name in UNUSABLE:
        raise NotFoundError(f"{name} is not used, because {UNUSABLE[name]}")
    folder = fetch(name, REVISIONS.get(name), CONFIG, "README.md")
    return Source(name, folder.name, partial(_download, name, folder))


def opus_names(pair: str) -> list[str]:
    return [pattern.format(pair) for pattern in OPUS_NAMES]


def opus_source(pair: str) -> Source:
    """The next name is tried only if the hub says that it lacks the last. No answer is not that answer."""
    problems = []
    for name in opus_names(pair):
        try:
            return hub_source(name)
        except NotFoundError as error:
            problems.append(str(error))
    raise NotFoundError("\n".join([f"Found no OPUS-MT model for {pair}.", *problems]))


def _download(name: str, folder: Path) -> Model:
    """Weights are fetched last, once it is known that they can be used."""
    with naming(name):
        checkpoint = Checkpoint(folder, name)
        check_architecture(checkpoint)
        log.info("Downloading %s (licence: %s)", name, ", ".join(checkpoint.listed("license")) or "not stated")
        fetch(name, folder.name, *SMALL_FILES, SAFETENSORS)
        if not any(folder.glob(SAFETENSORS)):
            require_torch()
            fetch(name, folder.name, *SMALL_FILES, PICKLES)
    return import_model(folder, name)


def fetch(name: str, revision: str | None, *patterns: str) -> Path:
    """The folder of that revision, which is named after its commit."""
    from huggingface_hub import constants, snapshot_download  # Slow to import, and seldom needed.
    from huggingface_hub.errors import GatedRepoError, HfHubHTTPError

    # Users of hub proxies set this to decades, which is more than the client's sockets can wait.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, DAY)
    try:
        return Path(with_retries(partial(snapshot_download, name, revision=revision, allow_patterns=list(patterns))))
    except Exception as error:  # The hub client's failures share no narrower base.
        # For a repository that does not exist, the hub answers 401, which its client calls a wrong password.
        missing = isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 404)
        if missing and not isinstance(error, GatedRepoError) and "Invalid credentials" not in str(error):
            raise NotFoundError(f"The Hugging Face hub has no public model named {name}") from error
        raise DownloadError(f"Cannot download {name} from the Hugging Face hub: {describe(error)}") from error
