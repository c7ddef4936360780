"""What a user does on the web page."""

from playwright.sync_api import expect

HOUSE, HAUS = "The house is wonderful.", "Das Haus ist wunderbar."
CAT, KATZE = "The cat sleeps in the garden.", "Die Katze schläft im Garten."


def translated(page, text, expected):
    page.fill("#text", text)
    shows(page, expected)


def shows(page, expected):
    expect(page.locator("#translation")).to_have_value(expected)
    expect(page.locator("#copy")).to_be_enabled()


def pick(page, side, name):
    page.click(f"#{side}")
    page.keyboard.type(name)
    page.keyboard.press("Enter")


def send(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": content})


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").last.click(timeout=120_000)
    return download.value.suggested_filename, download.value.path().read_text()


def held(page):
    """Requests for translations now wait in this list until they are continued."""
    waiting = []
    page.route("**/translate", lambda route: waiting.append(route))
    return waiting


def next_of(page, waiting):
    for _ in range(3000):
        if waiting:
            return waiting.pop(0)
        page.wait_for_timeout(20)
    raise AssertionError("No request came")
