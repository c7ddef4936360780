"""ONNX graphs, derived from a bundle's weights and cached in the model store."""

import json
import logging
from pathlib import Path

from tolka_models.bundle import Bundle
from tolka_models.graph.plan import Form, Precision
from tolka_models.store import DERIVED_FROM, Store

log = logging.getLogger("tolka")


def graphs_for(bundle: Bundle, form: Form, precision: Precision, store: Store) -> Path:
    """The folder with a bundle's graphs, rebuilt whenever they, the bundle or the builder's source have changed."""
    version = bundle.graph_version()

    def build(folder: Path) -> None:
        from tolka_models.graph.export import export  # Serving built graphs does not import onnx.

        log.debug("Building %s graphs for %s", precision, bundle.description.name)
        export(bundle.load(), form, precision, folder)
        (folder / DERIVED_FROM).write_text(json.dumps([str(bundle.folder.resolve()), version]), encoding="utf-8")

    return store.derive("graphs", f"{bundle.description.name}-{form}-{precision}", version, build)
