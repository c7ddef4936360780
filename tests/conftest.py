import functools
import os

import pytest
from hypothesis import settings

from tests.support.checkpoints import trained
from tests.support.server import free_port, running_server
from tests.support.tiny import tiny_model
from tolka import Translator
from tolka_models.files import make_once
from tolka_models.store import Store

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def store(tmp_path_factory):
    """A new model store, which child processes inherit."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("TOLKA_")]:
            patch.delenv(name)
        patch.setenv("TOLKA_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("TOLKA_MODEL_INDEX", f"http://127.0.0.1:{free_port()}/models.json")  # Never the real one.
        yield Store()


@pytest.fixture(autouse=True)
def nothing_is_installed(store):
    """A model that stayed in the shared store would be served in later tests."""
    yield
    assert not list(store.home.glob("installed/*"))


@pytest.fixture(scope="session")
def translator():
    """The real default model."""
    with Translator(device="cpu") as translator:
        yield translator


@pytest.fixture(scope="session")
def t5(store):
    return store.open("t5-small").load()


@pytest.fixture(scope="session")
def tiny_bundle(tmp_path_factory):
    return make_once(tmp_path_factory.mktemp("tiny") / "bundle", tiny_model().write)


@pytest.fixture(scope="session")
def server(tiny_bundle):
    """A real server with the real default model, and a tiny second one."""
    with running_server("--model", "t5-small-pvq", "--model", str(tiny_bundle), "--max-texts", "50") as server:
        yield server


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """Gives a family's folder, network and tokenizer."""

    @functools.cache
    def made(family):
        folder = tmp_path_factory.mktemp("checkpoint") / family
        return folder, *trained(family, folder)

    return made
