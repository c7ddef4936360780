"""The default model's BLEU on a small sample, whose sentences and references are model-written."""

from pathlib import Path

from sacrebleu import corpus_bleu

LINES = Path(__file__).with_name("bleu.tsv").read_text("utf-8").splitlines()


def test_the_default_model_keeps_its_bleu(translator):
    sources, references = zip(*(line.split("\t") for line in LINES), strict=True)
    score = corpus_bleu([result.text for result in translator.translate(sources, "en", "de")], [references]).score
    assert score >= 71  # It is 73.2. One changed sentence moves that by about 1.5.
