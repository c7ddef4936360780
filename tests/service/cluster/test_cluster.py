"""Jobs on a real, private Ray instance."""

import ipaddress
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from unittest.mock import Mock

import psutil
import pyarrow
import pytest
from pyarrow import parquet

from tests.support.commands import GERMAN, TOLKA, tolka
from tests.support.samples import many_sentences
from tolka.cluster import actor

OWN_PIPELINE = """
import ray
from tolka.cluster import TranslateBatch, share
from tolka.cluster.connection import connected
with connected("local"):
    rows = ray.data.from_items([{"id": 1, "title": "The house is wonderful."}]).map_batches(
        TranslateBatch, fn_constructor_args=([share()], "en", "de", "title"), num_cpus=1
    )
    (row,) = rows.take_all()
    print(row["id"], row["title_de"], list(row["warnings"]))
"""


@pytest.fixture(autouse=True)
def _usual_priority(monkeypatch):
    """Ray's workers would otherwise get next to no time beside other tests."""
    monkeypatch.setenv("RAY_worker_niceness", "0")


def actors(driver):
    found = []
    for process in driver.children(recursive=True):
        with suppress(psutil.Error):
            found += [process] * any(part.path.endswith("weights.bin") for part in process.memory_maps())
    return found


def until_done(driver, condition):
    """However busy the machine is. Only the processor time of the job, which grows even if it hangs, is bounded."""
    while not condition():
        assert driver.poll() is None or condition()
        with suppress(psutil.Error):
            assert sum(sum(each.cpu_times()[:2]) for each in (driver, *driver.children(recursive=True))) < 600
        time.sleep(0.1)


def test_a_killed_worker_and_a_killed_job_change_nothing(translator, tmp_path):
    """The workers' store is not the driver's, and they cannot reach the hub."""
    lines = [f"We have {number} cats.\r\n" * (number % 4 == 0) or "\n" for number in range(8000)]
    (tmp_path / "in.txt").write_bytes("".join(lines).encode())
    command = [*TOLKA, *GERMAN, "--beam", "1", tmp_path / "in.txt", "-o", tmp_path / "out", "--ray", "local"]
    command += ["--home", os.environ["TOLKA_HOME"]]
    variables = os.environ | {"TOLKA_HOME": str(tmp_path / "workers"), "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}

    def parts():
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob(".out.parts/[!.]*")}

    with psutil.Popen(command, env=variables) as driver:
        until_done(driver, parts)
        family = driver.children(recursive=True)
        sockets = [each for process in family if process.is_running() for each in process.net_connections()]
        for process in (driver, *family):
            with suppress(psutil.NoSuchProcess):
                process.kill()
    addresses = [ipaddress.ip_address(end.ip) for each in sockets for end in (each.laddr, each.raddr) if end]
    assert addresses and all((getattr(each, "ipv4_mapped", None) or each).is_loopback for each in addresses)
    finished = parts()
    assert len(finished) < 6 and not (tmp_path / "out").exists()

    with psutil.Popen(command, env=variables) as driver:
        until_done(driver, lambda: len(parts()) > len(finished))
        assert finished.items() <= parts().items()
        for worker in actors(driver)[:1] or pytest.fail("No worker is running"):
            worker.kill()
        until_done(driver, lambda: driver.poll() is not None)
        assert driver.returncode == 0
    expected = "".join(result.text for result in translator.translate(lines, "en", "de", 1))
    assert (tmp_path / "out").read_bytes().decode() == expected and not parts()
    assert any(tmp_path.glob("workers/shared/t5-small-pvq-*/weights.safetensors"))


def test_a_folder_of_tables_is_as_in_one_process(tiny_bundle, tmp_path):
    texts = [text[:20] for text in many_sentences(9)]
    (tmp_path / "in/deeper").mkdir(parents=True)
    (tmp_path / "in/a.jsonl").write_text("".join(json.dumps({"body": text}) + "\n" for text in texts))
    parquet.write_table(pyarrow.table({"body": [None, *texts]}), tmp_path / "in/deeper/b.parquet")
    command = ["translate", "--from", "en", "--to", "xx", "--model", tiny_bundle, "--column", "body", tmp_path / "in"]
    alone, shared = tolka(*command, "-o", tmp_path / "1"), tolka(*command, "-o", tmp_path / "2", "--ray", "local")
    assert b"b.parquet: row 2" in alone.stderr and alone.stderr in shared.stderr
    for name in ("a.jsonl", "deeper/b.parquet"):
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()


def test_a_pairs_glossary_reaches_the_actors(tmp_path):
    (tmp_path / "in.txt").write_text("The house is wonderful.")
    (tmp_path / "terms").write_text("house\tGebäude", "utf-8")
    tolka(*GERMAN, tmp_path / "in.txt", "-o", tmp_path / "out", "--ray", "local", f"--glossary=en-de={tmp_path}/terms")
    assert (tmp_path / "out").read_text("utf-8") == "Das Gebäude ist wunderbar."


@pytest.mark.parametrize(("resources", "device"), [({"CPU": 1}, "cpu"), ({"CPU": 1, "GPU": 1}, "auto")])
def test_an_actor_takes_no_gpu_that_it_was_not_given(monkeypatch, resources, device):
    monkeypatch.setattr(actor.ray, "get_runtime_context", lambda: Mock(get_assigned_resources=lambda: resources))
    monkeypatch.setattr(actor, "Translator", translator := Mock())
    actor.TranslateBatch([], "en", "de", device="auto")
    assert translator.call_args.kwargs["device"] == device


def test_the_actor_works_in_a_pipeline_of_ones_own():
    printed = subprocess.check_output([sys.executable, "-c", OWN_PIPELINE], text=True, timeout=300)
    assert "1 Das Haus ist wunderbar. []" in printed


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["ray://127.0.0.1:1", "--from", "en"], "unreliable over ray://"), (["local", "--from", "auto"], "state the")],
)
def test_what_cannot_run_on_ray_is_refused(tiny_bundle, tmp_path, options, cause):
    (path := tmp_path / "in.txt").write_text("Anna")
    done = tolka("translate", "--to", "xx", "--model", tiny_bundle, path, "-o", tmp_path / "out", "--ray", *options)
    assert done.returncode == 1 and cause in done.stderr.decode()
