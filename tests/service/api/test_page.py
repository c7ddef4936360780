"""The web page, in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.publishers import running_publisher

NO_OTHER_HOST = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[NO_OTHER_HOST])


@pytest.fixture
def page(browser, server):
    """It must raise no error, and ask no other host."""
    problems = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url.startswith(server.url) or problems.append(request.url))
        page.goto(server.url)
        expect(page.locator("#target")).to_have_value("de")
        yield page
    assert not problems


def test_by_keyboard_alone(page):
    page.keyboard.type("The house is wonderful.")
    expect(page.locator("#translation")).to_have_text("Das Haus ist wunderbar.")
    expect(page.locator("#source option:checked")).to_have_text("English (detected)")
    for key in ("Tab", "Tab", "ArrowUp"):  # Past the file button to the target, and from German to French.
        page.keyboard.press(key)
    expect(page.locator("#translation")).to_contain_text("La maison")
    other, *rest = page.locator("#alternatives button").all_inner_texts()
    for key in ("Tab", "Tab", "Enter", *["Tab"] * len(rest), "Tab", "Enter"):  # Take an alternative, and copy it.
        page.keyboard.press(key)
    expect(page.locator("#copy")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == page.inner_text("#translation") == other


def test_markup_stays_text_and_a_refusal_is_shown(page):
    page.fill("#text", "Please look at this: <img src=x onerror=alert(1)>")
    expect(page.locator("#translation")).to_contain_text("<img src=x onerror=alert(1)>")
    expect(page.locator("img")).to_have_count(0)
    page.fill("#text", "Nous habitons une petite maison au bord de la mer.")
    expect(page.locator("#messages")).to_contain_text("not installed")
    expect(page.locator("#translation")).to_be_empty()


def test_a_file_goes_up_and_comes_down(page):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Translate a file").press("Enter")
    chooser.value.set_files({"name": "a note.txt", "mimeType": "text/plain", "buffer": b"The house is wonderful.\n"})
    with page.expect_download() as download:
        page.get_by_role("link", name="Download a note.txt").click()
    assert download.value.suggested_filename == "a_note.de.txt"
    assert download.value.path().read_text() == "Das Haus ist wunderbar.\n"


def test_on_a_phone_in_the_dark(page):
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.set_viewport_size({"width": 320, "height": 640})
    page.emulate_media(color_scheme="dark")
    page.fill("#text", "See https://example.org/" + "a" * 200)
    expect(page.locator("#translation")).to_contain_text("example.org")
    above, below = (pane.bounding_box() for pane in page.locator(".pane").all())
    assert below["y"] >= above["y"] + above["height"] and page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_another_sites_page_cannot_post_a_form(browser, server):
    fields = "".join(
        f'<input name="{name}" value="{value}">' for name, value in [("q", "Hi"), ("source", "en"), ("target", "de")]
    )
    with running_publisher() as site, browser.new_context() as context:
        site.files["/form.html"] = (
            f'<!doctype html><form method="post" action="{server.url}/translate">{fields}<button>Go'.encode()
        )
        (page := context.new_page()).goto(f"{site.url}/form.html")
        with page.expect_response(lambda response: response.request.method == "POST") as posted:
            page.click("button")
        assert posted.value.status == 403
