"""An index of Firefox's models and a Hugging Face hub, on loopback."""

import gzip
import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Publisher:
    """`files` are served by path. `failures[path]` lists what comes first: a status, or `cut` for half the file."""

    def __init__(self, url):
        self.url, self.files, self.failures, self.requests, self.entries = url, {}, {}, [], {}
        self.variables = {"TOLKA_MODEL_INDEX": f"{url}/models.json", "HF_ENDPOINT": url, "HF_HUB_OFFLINE": "0"}
        self.write_index()

    def publish(self, pair, files, architecture="tiny", status="Release", comet=None):
        """Returns the path of the model's file. Its entry is in `entries`."""
        listed = {}
        for name, data in files.items():
            path = f"{pair}/{architecture}/{name}.gz"
            self.files[f"/models/{path}"] = gzip.compress(data, 1)
            key = {"srcvocab": "srcVocab", "trgvocab": "trgVocab"}.get(kind := name.partition(".")[0], kind)
            listed[key] = {"path": path}
            if key == "model":
                listed[key] |= {"uncompressedSize": len(data), "uncompressedHash": hashlib.sha256(data).hexdigest()}
        source, target = pair.split("-")
        entry = {"architecture": architecture, "releaseStatus": status, "sourceLanguage": source}
        entry |= {"targetLanguage": target, "files": listed}
        entry |= {"metrics": {"flores200-plus": {"comet22": comet, "bleu": 40.0}}} if comet else {}
        others = [other for other in self.entries.get(pair, []) if other["architecture"] != architecture]
        self.entries[pair] = [*others, entry]
        self.write_index()
        return "/models/" + listed["model"]["path"]

    def write_index(self):
        self.files["/models.json"] = json.dumps({"baseUrl": f"{self.url}/models", "models": self.entries}).encode()

    def upload(self, name, folder):
        """Put a checkpoint on the hub, as its latest revision."""
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
        commit = hashlib.sha1(b"".join(files.values())).hexdigest()
        tree = [{"type": "file", "path": path, "size": len(data), "oid": _etag(data)} for path, data in files.items()]
        for revision in ("main", commit):
            self.files[f"/api/models/{name}/revision/{revision}"] = json.dumps({"id": name, "sha": commit}).encode()
        self.files[f"/api/models/{name}/tree/{commit}"] = json.dumps(tree).encode()
        self.files |= {f"/{name}/resolve/{commit}/{path}": data for path, data in files.items()}
        return commit


def _etag(data):
    return hashlib.sha1(data).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        publisher, path = self.server.publisher, urlsplit(self.path).path
        publisher.requests.append(path)
        failure = (publisher.failures.get(path) or [None]).pop(0)
        missing = 401 if path.startswith("/api/") else 404  # As the hub answers for a repository that it lacks.
        status = failure if isinstance(failure, int) else 200 if path in publisher.files else missing
        data = publisher.files[path] if status == 200 else b'{"error": "Invalid username or password."}'
        self.send_response(status)
        self.send_header("Content-Length", len(data))
        if "/resolve/" in path:
            self.send_header("ETag", _etag(data))
            self.send_header("X-Repo-Commit", path.split("/")[4])
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data[: len(data) // 2] if failure == "cut" else data)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@contextmanager
def running_publisher():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.publisher = Publisher(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.publisher
        finally:
            server.shutdown()
