"""What a runner needs to know about a folder of graphs."""

from typing import Literal

from tolka_models.spec import Record

Form = Literal["cut", "whole"]
Precision = Literal["int8", "float16", "float32"]

PLAN = "plan.json"
ERRORS_ONLY = 3  # ONNX Runtime's level of logging.
VECTOR_WIDTH = 16  # Heads and clusters are padded to a multiple of this, for the kernels' vectors.
LEVEL_GROUP = 8  # Levels in four bytes: the first four in their low halves, and the others in their high ones.
SMALLEST_SCALE = 1e-20
NEVER = -1e30  # The score of a banned word or a masked key.
FLOOR = NEVER / 2  # Only a word that may be written reaches it.


class Attention(Record):
    """Work on one layer of the key/value cache, done between two subgraphs of a cut graph.

    `projected` names a value with the columns [query | key | value], or some of them:
    `self` stores the keys and values and attends to the row's own sequence, `both` also attends to its
    partner's, `source` has a query alone and attends to the source, and `store` has no query.
    """

    kind: Literal["self", "both", "source", "store"]
    layer: int
    projected: str
    result: str = ""
    bias: str = ""  # A table [2·reach + 1, H], by key position minus query position.
    aligns: bool = False  # Whether its weights count towards word alignment.


class Subgraph(Record):
    file: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    spent: tuple[str, ...] = ()  # Values that no later subgraph reads.
    then: Attention | None = None


class Plan(Record):
    form: Form
    precision: Precision
    layers: int
    heads: int
    head_width: int
    shortlist: int
    output_rows: int  # How many rows the last subgraph of a cut decoder is best run on.
    directions: int
    alignment_delay: int  # Steps from the one that chooses a token to the one whose attention aligns it.
    states: dict[str, int]  # A recurrent decoder's inputs and their widths. Each has an output, new_<name>.
    encoder: tuple[Subgraph, ...]
    decoder: tuple[Subgraph, ...]
