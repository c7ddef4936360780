"""What a student is made of and learns from: merged layers, a teacher's lessons, and variants of the text."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support.architectures import BOTH
from tests.support.samples import SENTENCES, many_sentences
from tests.support.tiny import network_log_probs, tiny_model
from tolka import InputError, Translator
from tolka_models.tokenizer import Pair
from tolka_train.corpus import Corpus
from tolka_train.encodings import Encodings, write_encodings
from tolka_train.examples import Examples
from tolka_train.lessons import TaughtExamples
from tolka_train.merging import merged
from tolka_train.network import PAD, Network
from tolka_train.recipe import Teacher
from tolka_train.recipe_file import read_recipe
from tolka_train.teaching import teach
from tolka_train.variants import variants

CPU = torch.device("cpu")


def corpus(folder, pair, sources, targets=None):
    sides = [sources] if targets is None else [sources, targets]
    paths = tuple(folder / f"text.{code}" for code in pair.languages[: len(sides)])
    for path, lines in zip(paths, sides, strict=True):
        path.write_text("\n".join(lines) + "\n", "utf-8")
    return Corpus(pair, paths, untranslated=targets is None)


def examples_for(model, folder):
    text = corpus(folder, model.description.pairs[0], many_sentences(40), many_sentences(40, 1))
    return Examples([text], model.tokenizer(), 256)


@pytest.mark.parametrize("beam", [1, 3])
def test_lessons_hold_the_teachers_own_distributions(store, t5, tmp_path, beam):
    bundle, pair = store.open("t5-small"), t5.description.pair("en", "de")
    text = corpus(tmp_path, pair, [*SENTENCES[1:5], "", "Send {name} the keys."], ["Ein Haus."] * 6)
    (taught,) = teach(bundle, Teacher(beam=beam), [text], store.home)
    assert "{name}" in list(taught)[-1][1]
    examples = TaughtExamples([text, taught], bundle.tokenizer(), 128)
    batch = examples.batch(np.arange(examples.count), CPU)
    (words, shares), real = batch.choices, batch.target != PAD
    assert "X1" in bundle.tokenizer().decode(batch.target[-1][real[-1]].tolist())

    human, machine = (real & (torch.arange(10) // 5 == half)[:, None] for half in (0, 1))
    assert words[human][:, 0].equal(batch.target[human]) and (shares[human][:, 0] == 1).all()
    network = Network.of(t5)
    exact = network.logits(network(batch.source, batch.previous)).softmax(-1).gather(-1, words)
    assert (exact - shares)[machine].abs().sum(1).mean() < 0.15  # The engine runs in int8, and keeps 16 words.


def test_a_bidirectional_teachers_choices_are_in_reading_order(tmp_path):
    model = tiny_model(**BOTH, output_bias=True)
    model.weights["output_bias"][1] = 1.5
    model.write(tmp_path)
    with Translator(tmp_path, 1) as translator:
        search = model.description.search.model_copy(update={"beam": 2, "margin": None})
        results = translator.decode(many_sentences(20), "en", "xx", search, choices=16, verbatim=True)
    found = [
        hypothesis for result in results for hypothesis in result.sentences[0].hypotheses if not hypothesis.truncated
    ]
    assert any(hypothesis.backward and hypothesis.tokens != hypothesis.tokens[::-1] for hypothesis in found)
    for hypothesis in found:  # Each direction is greedy, but may not end at once.
        best = [next(word for word in words if word != 1) for words in hypothesis.choices.words[:-1].tolist()]
        assert best == list(hypothesis.tokens) and hypothesis.choices.words[-1, 0] == 1


def test_lessons_are_made_once_for_the_same_teacher_and_text(checkpoint, store, tmp_path):
    bundle = store.open(checkpoint("marian")[0])

    def chunks(lines, beam=1):
        text = corpus(tmp_path, bundle.description.pair("de", "en"), lines)
        return [
            (path, path.stat().st_mtime_ns) for path in teach(bundle, Teacher(beam=beam), [text], tmp_path)[0].files
        ]

    first = chunks(["Vielen Dank."])
    assert chunks(["Vielen Dank."]) == first != chunks(["Der Zug kommt später."])
    assert chunks(["Vielen Dank."], beam=2) != first


@pytest.mark.parametrize("options", [{}, {"gated_feed_forward": True}])
def test_merging_keeps_the_units_that_matter(tmp_path, options):
    """If only the second layer does anything, the merged layer equals it."""
    model = tiny_model(norm="rms", norm_place="pre", biases=False, **options)
    for name, array in model.weights.items():
        if name.startswith("decoder.layers.0") and name.endswith(("output.weight", "down.weight")):
            array[:] = 0
    student = merged(model, [(0, 1)], examples_for(model, tmp_path))
    assert student.description.spec.decoder_layers == 1
    text = [[5, 6, 7, 1]], [[8, 9, 10]]
    np.testing.assert_allclose(network_log_probs(student, *text), network_log_probs(model, *text), atol=1e-4)


def test_kept_encodings_give_the_same_states(tmp_path):
    model = tiny_model()
    network, examples, indices = Network.of(model), examples_for(model, tmp_path), np.array([7, 0, 39, 12])
    write_encodings(network, examples, False, tmp_path)
    batch, encoded = examples.batch(indices, CPU), Encodings(tmp_path, examples).of(indices).float()
    torch.testing.assert_close(
        network(batch.source, batch.previous, encoded), network(batch.source, batch.previous), atol=0.03, rtol=0
    )


@given(st.lists(st.text("ab Ç.“1 ", max_size=30), min_size=1, max_size=5), st.integers(1, 40))
def test_any_text_gives_its_variants_and_always_the_same(tmp_path_factory, lines, count):
    text = corpus(tmp_path_factory.mktemp("text"), Pair(source="en", target="de"), lines)
    (varied,) = variants([text], count)
    assert list(varied) == list(varied)
    assert len(list(varied)) in (0, count)


def test_variants_are_of_the_kinds_that_corpora_lack(tmp_path):
    (varied,) = variants([corpus(tmp_path, Pair(source="en", target="de"), many_sentences(200))], 200)
    lines = [line for line, _ in varied]
    assert len(lines) == 200 and len(set(lines)) > 150
    assert sum(len(line.split()) <= 4 for line in lines) > 80
    assert sum("{name}" in line for line in lines) > 40


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ('[[stage]]\nkind = "train"\nsteps = 1\nkeep_encodings = true\nfrozen = ["encoder"]', "embedding frozen"),
        ('student.layers = [0, []]\n[[stage]]\nkind = "train"\nsteps = 1', "line 2: student.layers"),
    ],
)
def test_a_student_that_cannot_train_is_refused(tmp_path, rest, message):
    (tmp_path / "recipe.toml").write_text(f'base = "t5-small"\n{rest}')
    with pytest.raises(InputError, match=message):
        read_recipe(tmp_path / "recipe.toml")
