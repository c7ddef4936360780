import os
import subprocess
import sys
import zipfile

from tests.support.paths import ROOT
from tests.support.server import running_server


def test_the_wheel_serves_the_default_model_without_pytorch(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT], check=True)
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert (site / "tolka_models/fast/tables.safetensors").is_file()
    for name in ("torch", "transformers", "sacrebleu"):
        (site / f"{name}.py").write_text("raise ImportError('not in the base install')")
    variables = os.environ | {"PYTHONPATH": str(site), "TOLKA_HOME": str(tmp_path / "home")}
    with running_server(env=variables, cwd=tmp_path) as server:
        reply = server.client.post("/translate", json={"q": "The house is wonderful.", "source": "en", "target": "de"})
    assert reply.json() == {"translatedText": "Das Haus ist wunderbar."}
    assert list(site.glob("tolka/engine/kernels/__pycache__/*.nbi")), "the server did not run from the wheel"
