"""What a model is: its spec, weights, tokenizer, stored form and ONNX graphs.

Shape legend for the whole project:

    B  sentences          S  source positions    T  source tokens, packed without padding
    R  decoder rows       L  target positions    V  vocabulary
    D  model width        H  heads               E  head width        I  H·E
    K  PVQ clusters       X  exclusive dims      N  shortlisted words
"""

import os

# ONNX Runtime's official builds report usage to Microsoft unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
