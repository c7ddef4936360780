"""Write a model's graphs, tables and plan into a folder."""

from pathlib import Path

import numpy as np

from tolka_models.bundle import Model
from tolka_models.graph.cut import CutLayers
from tolka_models.graph.nodes import Nodes
from tolka_models.graph.packing import pack
from tolka_models.graph.plan import PLAN, Form, Plan, Precision
from tolka_models.graph.products import Float16Products, FloatProducts, Int8Products
from tolka_models.graph.whole import WholeLayers


def export(model: Model, form: Form, precision: Precision, folder: Path) -> None:
    nodes = Nodes(folder)
    floats = Float16Products if precision == "float16" else FloatProducts
    products = Int8Products(nodes, fused=form == "cut") if precision == "int8" else floats(nodes)
    layers = (CutLayers if form == "cut" else WholeLayers)(model, nodes, products)
    encoder, decoder = layers.encoder(), layers.decoder()
    plan = Plan(
        form=form,
        precision=precision,
        layers=layers.spec.decoder_layers,
        heads=layers.spec.heads,
        head_width=layers.head_width,
        shortlist=layers.output.shortlist,
        output_rows=layers.output.rows_at_once,
        directions=layers.spec.directions,
        alignment_delay=int(layers.alignment.step == "read"),
        states=dict.fromkeys(layers.states, layers.spec.width),
        encoder=encoder,
        decoder=decoder,
    )
    if form == "cut":
        pack(folder)
        for name, table in layers.tables.items():
            np.save(folder / f"{name}.npy", np.ascontiguousarray(table))
    (folder / PLAN).write_text(plan.model_dump_json(indent=1), encoding="utf-8")
