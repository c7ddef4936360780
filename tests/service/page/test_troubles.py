"""The web page behind a real nginx when things go wrong, and with many languages to install."""

import os
import re

import pytest
from playwright.sync_api import expect

from tests.support.daemons import nginx
from tests.support.firefox import Shape, firefox_files
from tests.support.page import CAT, HAUS, HOUSE, KATZE, send, shows, translated
from tests.support.publishers import running_publisher
from tests.support.samples import many_sentences
from tests.support.server import free_port, running_server

LANGUAGES = (
    "ar az be bg bn bs ca cs da el es et fa fi fr gu he hi hr hu id is it ja kn ko lt lv ml ms mt nb nl pl pt ro ru "
    "sk sl sq sr sv ta te th tr uk vi zh"
)


@pytest.fixture
def proxy(tmp_path):
    """Its URL, and the port of the one replica that it will find."""
    ports = {name: free_port() for name in ("8000", "8001", "8002")}
    with nginx(tmp_path, ports):
        yield f"http://127.0.0.1:{ports['8000']}", ports["8001"]


def test_the_page_recovers_from_a_restart_and_asks_for_a_key(visit, proxy, tmp_path):
    url, port = proxy
    with running_server(port=port) as server:
        translated(page := visit(url), HOUSE, HAUS)
        send(page, "a.txt", "\n".join(many_sentences(3000)).encode())
        expect(page.locator("#files")).to_contain_text("%")
        server.process.kill()
    page.fill("#text", "Thank you.")
    expect(page.locator("#messages")).to_have_text("The server cannot be reached. Trying again…")
    assert page.input_value("#translation") == HAUS and page.is_hidden("#key")
    with running_server(port=port):
        shows(page, "Vielen Dank.")
        expect(page.locator("#files")).to_contain_text("may have been restarted")
        page.get_by_role("button", name="Remove a.txt").click()
        expect(page.locator("#messages")).to_be_empty()
    page.fill("#text", "The water is cold.")
    (tmp_path / "keys").write_text("sesame\n")
    with running_server("--api-keys", str(tmp_path / "keys"), port=port):
        expect(page.locator("#messages")).to_contain_text("needs an API key")
        page.fill("#key", "barley")
        page.keyboard.press("Enter")
        expect(page.locator("#messages")).to_contain_text("does not know this API key")
        page.fill("#key", " sesame\u00a0\u200b")
        page.keyboard.press("Enter")
        shows(page, "Das Wasser ist kalt.")


def test_errors_are_in_view_and_in_plain_words(visit, proxy):
    url, port = proxy
    limits = ["--max-body-bytes", "20000", "--max-file-bytes", "20000000", "--rate-limit", "4/hour"]
    with running_server(*limits, port=port):
        page = visit(url, "/?source=en&target=de")
        page.set_viewport_size({"width": 320, "height": 500})

        def is_seen(text):
            expect(message := page.get_by_text(text).last).to_be_in_viewport(ratio=1)
            assert not re.search(r"\b[45]\d\d\b|bytes|'en'", message.inner_text())

        send(page, "a.txt", b"a" * 12_000_000)  # Which nginx refuses, in HTML.
        is_seen("too large: it has 12 MB. Split it")
        page.fill("#text", "word " * 5000)
        page.mouse.wheel(0, 5000)
        is_seen("too long for the server")
        assert page.evaluate("scrollY") > 1000
        page.fill("#text", "word " * 1000)
        is_seen("more than this server's limit")
        page.fill("#text", "Yes.\nNo.\nWhy?\nNow.")
        expect(page.locator("#copy")).to_be_enabled()
        page.fill("#text", HOUSE)
        is_seen("limit for now. Trying again in 60 minutes")


def test_fifty_languages_and_a_model_being_installed(visit, tmp_path):
    with running_publisher() as publisher:
        for code in LANGUAGES.split():
            for pair in (f"en-{code}", f"{code}-en"):
                publisher.publish(pair, {"model.bin": b"", "vocab.spm": b""})
        publisher.publish("de-en", firefox_files(Shape()))
        variables = os.environ | publisher.variables | {"TOLKA_HOME": str(tmp_path)}
        with running_server("--languages", "all", env=variables) as server:
            page = visit(server.url, "/?target=en")
            page.click("#source")
            expect(page.get_by_role("option")).to_have_count(52)
            page.keyboard.type("francais")
            expect(page.get_by_role("option")).to_have_text(["Frenchfrançais · ↓"])
            page.fill("#search", "de")
            page.keyboard.press("Enter")
            page.fill("#text", KATZE)
            expect(page.locator("#messages")).to_contain_text("Installing the model for German → English")
            shows(page, CAT)
            expect(page.locator("#messages")).to_be_empty()
            page.click("#source")
            expect(page.get_by_role("option").filter(has_text="German")).to_have_text("GermanDeutsch")
