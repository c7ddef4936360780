"""CTranslate2 int8, set up as its users would. As a script, it translates stdin: peer.py FOLDER PREFIX BEAM."""

import os
import sys
from collections.abc import Sequence

from sentencepiece import SentencePieceProcessor

GREEDY_BATCH, BATCH = 64, 32  # Sentences: its best of those tried.


class Peer:
    """Tokenizing is part of the work. `folder` has the converted model and its vocabulary.spm."""

    def __init__(self, folder: str, device: str = "cpu") -> None:
        sys.modules.update(torch=None, transformers=None)  # It would import both, though only to convert.
        import ctranslate2

        threads, kind = (len(os.sched_getaffinity(0)), "int8") if device == "cpu" else (1, "float16")
        self._translator = ctranslate2.Translator(
            folder, device, compute_type=kind, inter_threads=threads, intra_threads=1
        )
        self._pieces = SentencePieceProcessor(model_file=f"{folder}/vocabulary.spm")

    def translate(self, texts: Sequence[str], prefix: str, beam: int) -> list[str]:
        tokens = [[*self._pieces.encode(prefix + text, out_type=str), "</s>"] for text in texts]
        results = self._translator.translate_batch(
            tokens, beam_size=beam, max_batch_size=BATCH if beam > 1 else GREEDY_BATCH
        )
        return [self._pieces.decode(result.hypotheses[0]) for result in results]


if __name__ == "__main__":
    lines = sys.stdin.read().split("\n")
    print(*Peer(sys.argv[1]).translate(lines, sys.argv[2], int(sys.argv[3])), sep="\n", end="")
