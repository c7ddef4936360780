"""ONNX graphs, derived from a bundle's weights and cached in the model store."""

import logging
from pathlib import Path

from tolka_models.bundle import Bundle
from tolka_models.files import sha256
from tolka_models.graph.plan import Form, Precision
from tolka_models.store import Store

log = logging.getLogger("tolka")


def graphs_for(bundle: Bundle, form: Form, precision: Precision, store: Store) -> Path:
    """The folder with a bundle's graphs, rebuilt whenever the bundle or the builder's source changes."""

    def build(folder: Path) -> None:
        from tolka_models.graph.export import export  # Serving built graphs does not import onnx.

        log.debug("Building %s graphs for %s", precision, bundle.description.name)
        export(bundle.load(), form, precision, folder)

    builder = [sha256(path) for path in sorted(Path(__file__).parent.parent.rglob("*.py"))]
    version = repr((builder, bundle.manifest.model_dump_json()))
    return store.derive("graphs", f"{bundle.description.name}-{form}-{precision}", version, build)
