"""What is in deploy/, with real replicas, a real nginx and a real Redis."""

import json
import os
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import deepl
import httpx
import kubernetes_validate
import pytest
import yaml

from tests.support.daemons import daemon, nginx
from tests.support.paths import ROOT
from tests.support.samples import many_sentences
from tests.support.server import free_port, running_server, until

DEPLOY = ROOT / "deploy"
REQUEST = {"q": "Thank you.", "source": "en", "target": "de", "api_key": "free"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A client of nginx, the two replicas, and a function that starts one again."""
    folder, ports = tmp_path_factory.mktemp("site"), {name: free_port() for name in ("8000", "8001", "8002", "redis")}
    (folder / "keys").write_text("free\nlimited 5/hour\n")
    options = ["--workers", "1", "--api-keys", str(folder / "keys"), "--downloads", str(folder / "downloads")]
    options += ["--rate-storage", f"redis://127.0.0.1:{ports['redis']}", "--sentence-cache", "0"]
    with ExitStack() as stack:

        def start(port):
            return stack.enter_context(running_server(*options, port=port))

        redis = ["--bind", "127.0.0.1", "--port", ports["redis"], "--save", "", "--dir", folder]
        stack.enter_context(daemon(ports["redis"], "redis-server", *redis))
        stack.enter_context(nginx(folder, ports))
        client = httpx.Client(base_url=f"http://127.0.0.1:{ports['8000']}", timeout=120, trust_env=False)
        yield stack.enter_context(client), [start(ports[name]) for name in ("8001", "8002")], start


def test_replicas_share_a_rate_limit(site):
    clients = [replica.client for replica in site[1]] * 4
    statuses = [client.post("/translate", json=REQUEST | {"api_key": "limited"}).status_code for client in clients]
    assert statuses == [200] * 5 + [429] * 3


def test_any_replica_serves_a_download(site):
    client, replicas, _ = site
    url = client.post("/translate_file", data=REQUEST, files={"file": ("a.txt", b"Thank you.")}).json()
    path = url["translatedFileUrl"].removeprefix(str(client.base_url))
    assert path.startswith("/download_file/") and all("Dank" in each.client.get(path).text for each in replicas)


def test_any_replica_reports_and_cancels_a_job(site):
    owner, other = site[1]
    lines = "\n".join(many_sentences(3000)).encode()
    path = "/jobs/" + owner.client.post("/jobs", data=REQUEST, files={"file": ("a.txt", lines)}).json()["id"]
    until(lambda: other.client.get(path).json()["progress"] > 0)
    assert other.client.delete(path).status_code == 204
    until(lambda: owner.metric("tolka_queue_depth") == 0)
    assert owner.metric("tolka_sentences_total") < 2000
    assert [each.client.get(path).status_code for each in site[1]] == [404, 404]


def test_replicas_share_glossaries(site):
    first, second = (deepl.DeepLClient("free", server_url=each.url) for each in site[1])
    glossary = first.create_glossary("Ours", "EN", "DE", {"house": "Hütte"})
    asked = deepl.TranslationCustomizations(glossary_ids=[glossary])
    assert "Hütte" in second.translate_text("The house.", source_lang="EN", target_lang="DE", customizations=asked).text


def test_a_job_on_a_stopping_replica_is_finished(site):
    client, replicas, start = site
    lines = "\n".join(many_sentences(60)).encode()
    id = replicas[1].client.post("/jobs", data=REQUEST, files={"file": ("a.txt", lines)}).json()["id"]
    replicas[1].process.terminate()
    replicas[1].process.wait(60)
    assert len(client.get(f"/download_file/{id}").text.split("\n")) == 60
    replicas[1] = start(replicas[1].client.base_url.port)


def test_a_restart_under_load_loses_no_request(site, translator):
    (client, replicas, start), texts, done = site, many_sentences(16), threading.Event()
    expected = [result.text for result in translator.translate(texts, "en", "de")]

    def keep_asking(text):
        replies = set()
        while not done.is_set():
            replies.add(
                client.post("/translate", json=REQUEST | {"q": text}).raise_for_status().json()["translatedText"]
            )
        return replies

    def serving(replica):
        before = replica.metric("tolka_sentences_total")
        until(lambda: replica.metric("tolka_sentences_total") > before + 8)

    with ThreadPoolExecutor(len(texts)) as threads:
        replies = threads.map(keep_asking, texts)
        try:
            serving(replicas[0])
            replicas[0].process.terminate()
            replicas[0].process.wait(60)
            replicas[0] = start(replicas[0].client.base_url.port)
            serving(replicas[0])
        finally:
            done.set()
    assert list(replies) == [{text} for text in expected]


@pytest.mark.parametrize("version", ["1.33", "1.37"])
def test_the_manifests_fit_the_kubernetes_schema(version):
    resources = list(yaml.safe_load_all((DEPLOY / "kubernetes/tolka.yaml").read_text()))
    for resource in resources:
        kubernetes_validate.validate(resource, version, strict=True)
    resources[1]["spec"]["template"]["spec"]["containers"][0]["livenesProbe"] = {}
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(resources[1], version, strict=True)


def test_the_pod_needs_no_shared_volume_and_has_room_for_its_models(tmp_path):
    settings, deployment, *others = yaml.safe_load_all((DEPLOY / "kubernetes/tolka.yaml").read_text())
    pod = deployment["spec"]["template"]["spec"]
    assert "PersistentVolumeClaim" not in [resource["kind"] for resource in others]
    gibibytes = int(pod["containers"][0]["resources"]["limits"]["memory"].removesuffix("Gi"))
    assert gibibytes * 1024 > 2 * int(settings["data"]["TOLKA_MODEL_MEMORY"])
    (pull,) = pod["initContainers"]
    (tmp_path / "tolka").write_text('#!/bin/sh\necho "$@"')
    (tmp_path / "tolka").chmod(0o755)
    variables = {"PATH": f"{tmp_path}:{os.defpath}", "TOLKA_MODEL": "a/b:fi-sv", "TOLKA_LANGUAGES": "de,en,all"}
    printed = subprocess.check_output([*pull["command"], *pull["args"]], env=variables, text=True)
    assert printed.splitlines() == ["pull a/b", "pull fi-sv", "pull de"]


def test_the_page_may_call_through_nginx_and_other_sites_may_not(site):
    origins = (str(site[0].base_url).rstrip("/"), "https://other.example")
    assert [site[0].post("/translate", data=REQUEST, headers={"Origin": each}).status_code for each in origins] == [
        200,
        403,
    ]


def test_the_dashboard_reads_metrics_that_exist(server):
    server.client.get("/health")
    panels = json.loads((DEPLOY / "monitoring/dashboard.json").read_text())["panels"]
    names = {name for panel in panels for name in re.findall(r"(?:tolka|process)_\w+", panel["targets"][0]["expr"])}
    assert len(names) > 8 and names <= set(re.findall(r"(?m)^\w+", server.client.get("/metrics").text))
