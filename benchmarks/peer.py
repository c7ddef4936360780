"""CTranslate2 int8, set up as its users would for bulk work."""

from collections.abc import Sequence

import ctranslate2
import joblib
from sentencepiece import SentencePieceProcessor

from tolka_models.store import Store
from tolka_models.tokenizer import PIECES


class Peer:
    """The same call as `Translator.translate`, returning strings. Tokenizing is part of the work."""

    def __init__(self, model: str, batch_size: int) -> None:
        store = Store()
        bundle = store.open(model)
        converter = ctranslate2.converters.TransformersConverter(model)
        folder = store.derive(
            "peer",
            model,
            ctranslate2.__version__,
            lambda draft: converter.convert(str(draft), quantization="int8", force=True),
        )
        self._translator = ctranslate2.Translator(
            str(folder), compute_type="int8", inter_threads=joblib.cpu_count(), intra_threads=1
        )
        self._pieces = SentencePieceProcessor(model_file=str(bundle.folder / PIECES))
        self._prefixes = {(pair.source, pair.target): pair.prefix for pair in bundle.description.pairs}
        self._batch_size = batch_size

    def translate(self, texts: Sequence[str], source: str, target: str, beam: int) -> list[str]:
        prefix = self._prefixes[source, target]
        tokens = [[*self._pieces.encode(prefix + text, out_type=str), "</s>"] for text in texts]
        results = self._translator.translate_batch(tokens, beam_size=beam, max_batch_size=self._batch_size)
        return [self._pieces.decode(result.hypotheses[0]) for result in results]
