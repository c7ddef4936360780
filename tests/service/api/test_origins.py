"""Other sites' pages and host names."""

import pytest
from starlette.testclient import TestClient

from tests.support.server import running_server
from tolka.api.app import create_app
from tolka.api.origins import is_loopback
from tolka.api.settings import ServerSettings

FORM = {"q": "Thank you.", "source": "en", "target": "de"}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "null", "Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "other.example"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "other.example@localhost"}, 403),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "host.docker.internal:8000"}, 200),
        ({"Origin": "https://behind-a-proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "moz-extension://0a1b"}, 200),
        ({"Origin": "chrome-extension://abcd", "Sec-Fetch-Site": "cross-site"}, 200),
    ],
)
def test_a_keyless_loopback_server(server, headers, status):
    reply = server.client.post("/translate", data=FORM, headers=headers)
    assert reply.status_code == status and "other.example" not in reply.text


def test_hosts_and_origins_can_be_listed(translator):
    client = TestClient(
        create_app(translator, ServerSettings(allowed_host=["Tolka"], cors_origin=["https://a.example"]))
    )
    headers = {"Host": "tolka:8000", "Origin": "https://a.example"}
    changes = ({}, {"Host": "127.0.0.1"}, {"Host": "b"}, {"Origin": "https://b.example"})
    assert [client.get("/health", headers=headers | change).status_code for change in changes] == [200, 200, 403, 403]


def test_a_server_with_keys_answers_to_any_name(tiny_bundle, tmp_path):
    (tmp_path / "keys").write_text("sesame")
    with running_server("--model", str(tiny_bundle), "--api-keys", str(tmp_path / "keys")) as server:
        assert server.client.get("/health", headers={"Host": "translate.example"}).is_success


def test_only_loopback_addresses_are_loopback():
    assert [*map(is_loopback, ["127.0.0.1", "localhost", "::1", "0.0.0.0", "::"])] == [True, True, True, False, False]
