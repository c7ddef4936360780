import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.firefox import Shape, firefox_files, write_folder
from tests.support.server import running_server

NO_OTHER_HOST = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[NO_OTHER_HOST])


@pytest.fixture(scope="module")
def both_ways(tmp_path_factory):
    """A server with the default model, and small real ones from German and into Arabic."""
    shapes = [Shape(pair=pair, pieces=2000) for pair in ("de-en", "en-ar")]
    folders = [write_folder(tmp_path_factory.mktemp("model") / each.pair, firefox_files(each)) for each in shapes]
    with running_server(*(f"--model={name}" for name in ("t5-small-pvq", *folders))) as server:
        yield server


@pytest.fixture
def visit(browser):
    """Opens the page as a new user. It must raise no error, and ask no other host."""
    problems = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:

        def visit(url, path="/", ready="#swap"):
            page = context.new_page()
            page.on("pageerror", lambda error: problems.append(error))
            page.on("request", lambda request: url in request.url or problems.append(request.url))
            page.goto(url + path)
            expect(page.locator(ready).first).to_be_enabled()
            return page

        yield visit
    assert not problems
