"""Imported Marian, M2M100 and NLLB checkpoints behave as they do in Transformers."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.support.checkpoints import FAMILIES, pieces, their_input
from tests.support.paths import RECIPES
from tests.support.samples import PAIRS
from tests.support.tiny import forced_steps, normalised, open_graphs, search_all
from tolka import ModelError, Translator
from tolka.engine.search import Task
from tolka_models.importers import import_model
from tolka_train.network import Network, pad

UNSEEN = ["Die Katze ist wunderbar.", "Der Kaffee kommt heute.", "Wir senden Dank im Zug."]


class Case:
    def __init__(self, family, folder, network, tokenizer):
        self.family, self.folder, self.network, self.their_tokenizer = family, folder, network, tokenizer
        self.model = import_model(folder, family)
        self.tokenizer, self.pair = self.model.tokenizer(), self.model.description.pair("de", "en")

    def ours(self, text):
        return self.tokenizer.source(self.tokenizer.encode(text), self.pair)

    def theirs(self, text):
        return self.their_tokenizer(their_input(self.family, text), return_tensors="pt").input_ids


@pytest.fixture(scope="module", params=FAMILIES)
def case(request, checkpoint):
    return Case(request.param, *checkpoint(request.param))


def test_tokens_match(case):
    # With two tables, the encoder's stands below the decoder's.
    shift = case.network.config.decoder_vocab_size if case.family == "marian-separate" else 0
    forced = [] if case.pair.forced is None else [case.pair.forced]
    for text in [*PAIRS, *PAIRS.values(), *UNSEEN, "Das 水 Haus"]:
        assert case.ours(text) == (case.theirs(text)[0] + shift).tolist()
        target = [*forced, *case.tokenizer.encode(text, "target"), case.tokenizer.special.end]
        assert target == case.their_tokenizer(text_target=text).input_ids


@pytest.mark.parametrize("form", ["cut", "whole"])
@torch.no_grad()
def test_logits_match(case, form, tmp_path):
    source, target = case.ours(UNSEEN[0]), case.tokenizer.encode("The cat is wonderful.", "target")
    previous, network = pad([[case.tokenizer.special.start, *target]]), Network.of(case.model)
    theirs = case.network(case.theirs(UNSEEN[0]), decoder_input_ids=previous).logits
    ours = network.logits(network(pad([source]), previous))
    torch.testing.assert_close(ours[..., : theirs.shape[-1]], theirs, atol=1e-4, rtol=0)
    graphs, expected = open_graphs(case.model, form, "float32", tmp_path), normalised(case.model, ours)[0]
    for _, position, words, log_probs in forced_steps(graphs, [source], [target], case.tokenizer.special):
        np.testing.assert_allclose(log_probs, expected[position, words], atol=1e-3)


@pytest.mark.parametrize("beam", [1, 4])
def test_unpruned_search_matches(case, beam, tmp_path):
    graphs, special = open_graphs(case.model, "cut", "float32", tmp_path), case.tokenizer.special
    for text in [*PAIRS, *UNSEEN]:
        options = {"num_beams": beam, "max_new_tokens": 60, "forced_bos_token_id": case.pair.forced}
        theirs = case.network.generate(case.theirs(text), **options)[0].tolist()
        ((ours, *_),), _ = search_all(graphs, [Task(case.ours(text), 60, beam, forced=case.pair.opening)], special)
        if text in PAIRS or len(theirs) <= 60:  # At its limit, Transformers makes a loop end as if by choice.
            assert list(ours.tokens) == theirs[1 + (case.pair.forced is not None) : -1]


def test_a_folder_translates_in_int8(case):
    with Translator(case.folder, 1) as translator:
        assert [result.text for result in translator.translate(list(PAIRS), "de-AT", "EN")] == list(PAIRS.values())
        targets = translator.catalogue.routes.targets()["de"]
    expected = {"m2m100": 99, "nllb": 201, "marian-tags": 2}.get(case.family, 1)
    assert len(targets) == expected and case.model.description.licence == "cc-by-4.0"
    assert case.model.description.search.beam == (3 if "marian" in case.family else 4)


@pytest.mark.parametrize("family", ["marian-separate", "m2m100"])
def test_a_model_is_tuned_and_compressed_from_source_text_alone(family, checkpoint, tmp_path):
    recipe = (RECIPES / "compress.toml").read_text().replace("251", "8").replace("144", "16").replace("96", "32")
    recipe = recipe.replace("[[stage]]", '[[stage]]\nkind = "train"\nsteps = 5\n[[stage]]')
    (tmp_path / "recipe.toml").write_text(recipe)
    (tmp_path / "text.de").write_text("\n".join(PAIRS), "utf-8")
    options = ["--train", "text", "--dev", "text", "--out", "small", "--from", "de", "--to", "en", "--device", "cpu"]
    command = [sys.executable, "-m", "tolka_train", "run", "recipe.toml", "--base", checkpoint(family)[0], *options]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=600)
    report = json.loads((tmp_path / "small/report.json").read_text())
    assert report["after"]["output_flops"] < report["before"]["output_flops"]
    with Translator(tmp_path / "small/bundle", 1) as translator:
        results = translator.translate(list(PAIRS), "de", "en", model="small")
    assert [result.text for result in results] == list(PAIRS.values())


@pytest.fixture
def pickled(checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint("marian")[0], tmp_path / "pickled")
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    return folder


def test_pickled_weights_are_the_same(pickled, checkpoint):
    np.testing.assert_equal(import_model(pickled, "a").weights, import_model(checkpoint("marian")[0], "a").weights)


def test_a_pickle_is_never_run(pickled):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(pickled / "ran"),)

    torch.save({"weight": Payload()}, pickled / "pytorch_model.bin")
    with pytest.raises(ModelError, match="more than tensors"):
        import_model(pickled, "a")
    assert not (pickled / "ran").exists()


def test_a_pickle_without_pytorch_names_the_extra(pickled, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ModelError, match=r"\[convert\].*docker compose run"):
        import_model(pickled, "a")


def test_a_tied_checkpoints_untrained_output_layer_is_ignored(checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint("marian")[0], tmp_path / "junk")
    tensors = load_file(folder / "model.safetensors")
    junk = torch.randn(tensors["final_logits_bias"].shape[1], 32)
    save_file(tensors | {"lm_head.weight": junk}, folder / "model.safetensors")
    np.testing.assert_equal(import_model(folder, "a").weights, import_model(checkpoint("marian")[0], "a").weights)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"tie_word_embeddings": False}))
    np.testing.assert_equal(import_model(folder, "a").weights["output.weight"], junk.numpy())


def test_a_vocabulary_that_is_not_its_sentencepiece_models_is_refused(checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint("marian")[0], tmp_path / "other")
    pieces(folder / "source.spm", ["오늘은 비가 옵니다.", "우리는 작은 집에서 삽니다.", "고양이가 정원에서 잠을 잔다."])
    with pytest.raises(ModelError, match="commoner pieces of its source SentencePiece model"):
        import_model(folder, "a")


def test_search_limits_and_alignment_are_the_familys(checkpoint, t5, tmp_path):
    folder = shutil.copytree(checkpoint("marian")[0], tmp_path / "aligned")
    (folder / "README.md").write_text("* model: transformer-align\n")
    plain, aligned = (import_model(each, "a").description for each in (checkpoint("marian")[0], folder))
    limits = [(each.search.max_source_tokens, each.search.max_target_tokens) for each in (plain, t5.description)]
    assert limits == [(128, 512), (80, 112)] and t5.description.invention and not plain.invention
    assert (plain.alignment.layers, aligned.alignment.layers) == ("first_third", "last")
