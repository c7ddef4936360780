"""`tolka-train`, from text to a served bundle."""

import json
import re
import subprocess
import sys
import time

import pytest
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.support.checkpoints import PAIRS
from tests.support.paths import RECIPES
from tests.support.samples import many_sentences
from tests.support.server import running_server
from tests.support.toy import write_toy
from tolka import Translator
from tolka_models.bundle import Bundle
from tolka_models.files import make_once
from tolka_models.overlay import apply_overlay
from tolka_models.store import Store

TOY = (RECIPES / "toy-pvq.toml").read_text()
PYTHON = [sys.executable, "-m"]
TORCHRUN = [*PYTHON, "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]


def shortened(divisor, recipe=TOY):
    """A toy recipe with every count of steps divided."""
    return re.sub(r"((?:steps|_every) = )(\d+)", lambda match: f"{match[1]}{int(match[2]) // divisor}", recipe)


def command(recipe, data, out, launcher=PYTHON):
    out.mkdir(exist_ok=True)
    (out / "recipe.toml").write_text(recipe)
    options = ["--train", data / "train", "--dev", data / "dev", "--out", out, "--device", "cpu"]
    return [*launcher, "tolka_train", "run", out / "recipe.toml", *options]


def run(*arguments, **options):
    subprocess.run(command(*arguments, **options), check=True, timeout=600)
    return json.loads((arguments[2] / "report.json").read_text())


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_toy(tmp_path_factory.mktemp("toy"), pairs=5000, longest=6)


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    run(shortened(4), data, out)
    return out


def test_a_shorter_toy_run_learns_and_compresses(trained, data):
    evaluate = ["evaluate", trained / "bundle", "--from", "en", "--to", "de", "--test", data / "test"]
    printed = subprocess.check_output([*PYTHON, "tolka_train", *evaluate], text=True)
    assert float(re.search(r"BLEU ([\d.]+)", printed)[1]) >= 90
    report = json.loads((trained / "report.json").read_text())
    assert report["after"]["embedding_parameters"] < report["before"]["embedding_parameters"] / 2
    assert "embedding.weight" not in Bundle(trained / "bundle").load().weights
    scalars = EventAccumulator(str(trained / "logs" / "1-train")).Reload().Scalars("loss")
    assert scalars[-1].value < scalars[0].value / 2


def test_the_bundle_is_served(trained, data):
    source, target = ((data / f"test.{language}").read_text().splitlines()[:20] for language in ("en", "de"))
    with running_server("--model", str(trained / "bundle")) as server:
        reply = server.client.post("/translate", json={"q": source, "source": "en", "target": "de"}).json()
        assert server.client.get("/models").json()[0]["pvq"]["mode"] == "compact"
    assert sum(map(str.__eq__, reply["translatedText"], target, strict=True)) >= 15


def test_a_shorter_recurrent_toy_run_learns(data, tmp_path):
    report = run(shortened(5, (RECIPES / "toy-gate.toml").read_text()), data, tmp_path)
    assert report["after"]["dev"][0]["bleu"] >= 90


def test_one_bundle_with_all_three_methods_learns_and_is_served(data, tmp_path):
    recipe = (RECIPES / "toy-bidirectional.toml").read_text() + TOY[TOY.index('\n[[stage]]\nkind = "compress"') :]
    recipe = recipe.replace("bidirectional = true", "bidirectional = true\ncontext_gate = true")
    run(shortened(5, recipe), data, tmp_path)
    source, target = ((data / f"test.{language}").read_text().splitlines()[:20] for language in ("en", "de"))
    with running_server("--model", str(tmp_path / "bundle")) as server:
        reply = server.client.post("/translate", json={"q": source, "source": "en", "target": "de"}).json()
        (model,) = server.client.get("/models").json()
    assert model["context_gate"] and model["bidirectional"] and model["pvq"]["mode"] == "compact"
    assert sum(map(str.__eq__, reply["translatedText"], target, strict=True)) >= 15
    references, backward = ((tmp_path / f"partners/1-{kind}.de").read_text() for kind in ("reference", "backward"))
    assert sum(map(str.__eq__, references.splitlines(), backward.splitlines(), strict=True)) > 2500


def test_a_finished_bundle_is_replaced_only_on_request(data, tmp_path):
    recipe = shortened(50)
    run(recipe, data, tmp_path)
    before = Bundle(tmp_path / "bundle").manifest
    again = command("seed = 2\n" + recipe, data, tmp_path)
    assert b"--overwrite" in subprocess.run(again, capture_output=True).stderr
    assert Bundle(tmp_path / "bundle").manifest == before
    subprocess.run([*again, "--overwrite"], check=True)
    assert Bundle(tmp_path / "bundle").manifest != before


def test_a_killed_job_resumes_to_the_same_result(data, tmp_path):
    recipe = shortened(20).replace("dropout = 0.0", "dropout = 0.1\ndistillation = 0.2")
    recipe = recipe.replace("cluster_every", "validate_every = 7\ncluster_every").replace(
        "_clusters = 64", "_clusters = 32"
    )
    run(recipe, data, tmp_path / "whole")
    out = tmp_path / "killed"
    for stage in (1, 2, 3):
        with subprocess.Popen(command(recipe, data, out)) as process:
            while not list(out.glob(f"*/*/checkpoints-{stage}/latest.safetensors")):
                assert process.poll() is None
                time.sleep(0.01)
            process.kill()
        assert not (out / "bundle").exists()
    finished = subprocess.run(command(recipe, data, out), check=True, capture_output=True, text=True)
    assert "Stage 1" not in finished.stderr and "Resuming after step" in finished.stderr
    assert Bundle(out / "bundle").manifest == Bundle(tmp_path / "whole" / "bundle").manifest


def test_two_processes_train_one_model(data, tmp_path):
    report = run(shortened(5), data, tmp_path, launcher=[*TORCHRUN, "-m"])
    assert report["after"]["dev"][0]["bleu"] >= 85


def test_the_process_group_ends_with_the_job(tmp_path):
    (tmp_path / "job.py").write_text(
        "import weakref, torch\n"
        "from tolka_train.processes import joined\n"
        "with joined('cpu'):\n"
        "    group = weakref.ref(torch.distributed.group.WORLD)\n"
        "    torch.optim.AdamW(torch.nn.Linear(1, 1).parameters()).step()\n"
        "assert group() is None\n"
    )
    subprocess.run([*TORCHRUN, tmp_path / "job.py"], check=True, timeout=120)


def test_training_stops_early_and_runs_in_bfloat16(trained, data, tmp_path):
    recipe = f"""
        name = "still"
        base = '{trained / "bundle"}'
        precision = "bfloat16"
        [[stage]]
        kind = "train"
        steps = 100
        batch_tokens = 256
        learning_rate = 1e-12
        validate_every = 2
        patience = 2
    """
    (stage,) = run(recipe, data, tmp_path)["stages"]
    assert stage["steps"] == 6 and stage["bleu"] >= 90


@pytest.fixture
def phrases(tmp_path):
    """Text in which one word has a translation that t5-small does not know."""
    for part in ("train", "dev"):
        (tmp_path / f"{part}.tsv").write_text("The house is big.\tDer Palast ist groß.\n" * 4, encoding="utf-8")
    return tmp_path


def test_a_pretrained_model_gains_a_gate_and_is_fine_tuned(phrases):
    recipe = """
        name = "tuned"
        base = "t5-small-pvq"
        source = "en"
        target = "de"
        add.context_gate = true
        [[stage]]
        kind = "train"
        steps = 12
        warmup_steps = 0
        learning_rate = 5e-4
        dropout = 0.0
    """
    run(recipe, phrases, phrases / "out")
    with Translator(phrases / "out" / "bundle") as translator:
        assert translator.translate(["The house is big."], "en", "de")[0].text == "Der Palast ist groß."
    assert (
        Bundle(phrases / "out" / "bundle").load().weights["decoder.layers.0.source_attention.gate_target.weight"].any()
    )


def test_a_shortlist_job_writes_an_overlay_that_equals_its_bundle(tiny_bundle, tmp_path):
    for name in ("train.en", "train.xx", "dev.en", "dev.xx"):
        (tmp_path / name).write_text("\n".join(many_sentences(30)))
    recipe = f"""
        name = "listed"
        base = '{tiny_bundle}'
        storage = "float32"
        [[stage]]
        kind = "shortlist"
        clusters = 5
        exclusive_dims = 16
        candidates = 20
    """
    assert run(recipe, tmp_path, tmp_path / "out")["stages"][0]["best_listed"] > 0.95
    model = Bundle(tmp_path / "out" / "bundle").load()
    applied = apply_overlay(tmp_path / "out" / "overlay", Bundle(tiny_bundle).load())
    assert applied.description == model.description
    assert all((applied.weights[name] == array).all() for name, array in model.weights.items())


def test_stages_that_cannot_run_are_refused_before_any_work(data, tmp_path):
    done = subprocess.run(
        command(TOY.replace("exclusive_dims = 16", "exclusive_dims = 64"), data, tmp_path), capture_output=True
    )
    assert done.returncode == 1 and b"Stage 2 (compress) cannot run" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["recipe.toml"]


@pytest.mark.parametrize(("layers", "recurrent"), [("[[0, 1]]", "false"), ("[1]", "true")])
def test_a_student_learns_from_source_text_on_a_frozen_encoder(checkpoint, tmp_path, layers, recurrent):
    base = checkpoint("marian")[0]
    recipe = f"""
        base = "{base}"
        student = {{ layers = {layers}, recurrent = {recurrent} }}
        teacher.model = "{base}"
        [[stage]]
        kind = "train"
        steps = 150
        learning_rate = 0.1
        relative_rate = true
        warmup_steps = 10
        dropout = 0
        distillation = 0.5
        sampled_words = 40
        frozen = ["encoder", "embedding"]
        keep_encodings = true
    """
    for part in ("train", "dev"):
        (tmp_path / f"{part}.de").write_text("\n".join(PAIRS), "utf-8")
    report = run(recipe, tmp_path, tmp_path / "out")
    assert report["after"]["dev"][0]["bleu"] == report["teacher"]["dev"][0]["bleu"] == 100
    stored = load_file(tmp_path / "out/overlay/tables.safetensors")
    assert {name.split(".")[0] for name in stored} == {"decoder", "output_bias"}
    assert stored["decoder.layers.0.feed_forward.up.weight"].dtype == "int8"
    student = apply_overlay(tmp_path / "out/overlay", Store().open(base).load())
    with Translator(make_once(tmp_path / "student", student.write), 1) as translator:
        assert [result.text for result in translator.translate(list(PAIRS), "de", "en")] == list(PAIRS.values())


def test_a_stage_on_references_alone_overrules_the_teacher(checkpoint, tmp_path):
    recipe = f"""
        base = "{checkpoint("marian")[0]}"
        teacher.variants = 20
        [[stage]]
        kind = "train"
        steps = 150
        learning_rate = 5e-3
        warmup_steps = 10
        dropout = 0
        only_references = true
    """
    for part in ("train", "dev"):
        (tmp_path / f"{part}.de").write_text("\n".join(PAIRS), "utf-8")
    refused = subprocess.run(command(recipe, tmp_path, tmp_path / "out"), capture_output=True)
    assert refused.returncode == 1 and b"no training corpus has a target side" in refused.stderr
    for part in ("train", "dev"):
        (tmp_path / f"{part}.en").write_text("\n".join(reversed(PAIRS.values())), "utf-8")
    report = run(recipe, tmp_path, tmp_path / "out")
    assert report["before"]["dev"][0]["bleu"] < 10 and report["stages"][0]["bleu"] > 70
