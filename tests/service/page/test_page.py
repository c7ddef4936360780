"""The web page, in headless Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.page import CAT, HAUS, HOUSE, KATZE, downloaded, held, next_of, pick, send, shows, translated
from tests.support.publishers import running_publisher
from tests.support.samples import many_sentences
from tests.support.server import until

FRENCH = "Nous habitons une petite maison au bord de la mer."


@pytest.fixture
def page(visit, both_ways):
    page = visit(both_ways.url)
    expect(page.locator("#target")).to_have_text("German")
    return page


def clipboard(page):
    return page.evaluate("navigator.clipboard.readText()")


def test_text_in_the_target_language_gets_another_target(page):
    translated(page, KATZE, CAT)
    expect(page.locator("#languages")).to_have_text(re.compile(r"German \(detected\)\s*⇄\s*English"))
    translated(page, HOUSE, HAUS)
    pick(page, "target", "English")
    expect(page.locator("#messages")).to_contain_text("already in English. Choose another")


def test_a_language_without_a_model_says_how_to_add_it(visit, server):
    page = visit(server.url)
    page.fill("#text", KATZE)
    expect(page.locator("#messages")).to_contain_text(re.compile("already in German.*tolka pull de-en"))
    page.fill("#text", FRENCH)
    expect(page.locator("#messages")).to_contain_text(re.compile("from French into German.*tolka pull fr-en\\."))
    expect(page.locator("#translation")).to_be_empty()
    send(page, "a.txt", KATZE.encode())
    expect(page.locator("#files")).to_contain_text("Nothing was translated. It is already in German.")
    send(page, "b.txt", FRENCH.encode())
    expect(page.locator("#files")).to_contain_text("this file from French into German")


@pytest.mark.parametrize("change", [lambda page: page.keyboard.type("A"), lambda page: pick(page, "target", "fr")])
def test_an_old_translation_is_marked_and_cannot_be_copied(page, change):
    translated(page, HOUSE, HAUS)
    page.evaluate("navigator.clipboard.writeText('Before')")
    held(page)
    change(page)
    assert page.inner_text("#state") == "Out of date" and page.is_disabled("#copy")
    page.locator("#translation").select_text()
    page.keyboard.press("Control+c")
    assert clipboard(page) == "Before" and page.input_value("#translation") == HAUS


def test_swapping_loses_no_text(page):
    translated(page, "Thank you.", "Vielen Dank.")
    page.click("#swap")
    shows(page, "Thank you very much.")
    page.click("#swap")
    shows(page, "Vielen Dank.")
    assert page.input_value("#text") == "Thank you."
    waiting = held(page)
    page.fill("#text", KATZE)
    next_of(page, waiting)
    page.click("#swap")
    next_of(page, waiting).continue_()
    shows(page, CAT)
    assert page.input_value("#text") == KATZE


def test_the_languages_stay_and_the_text_is_not_in_the_address(page, visit, both_ways):
    pick(page, "source", "deutsch")
    translated(page, KATZE, CAT)
    assert page.url == f"{both_ways.url}/?source=de&target=en"
    page.reload()
    for each in (page, visit(both_ways.url)):
        expect(each.locator("#languages")).to_have_text(re.compile(r"German\s*⇄\s*English"))
    expect(visit(both_ways.url, "/?source=EN&target=fr-CA").locator("#target")).to_have_text("French")
    expect(visit(both_ways.url, "/?source=en&target=ja").locator("#messages")).to_contain_text("tolka pull en-ja")


def test_a_file_shows_progress_and_can_be_cancelled(page, both_ways):
    before = both_ways.metric("tolka_sentences_total")
    send(page, "a.txt", "\n".join(many_sentences(3000)).encode())
    expect(page.locator("#files")).to_contain_text(re.compile(r"[1-9]\d?% into German"))
    page.get_by_role("button", name="Cancel a.txt").click()
    expect(page.locator("#files")).to_be_empty()
    until(lambda: both_ways.metric("tolka_queue_depth") == 0)
    assert both_ways.metric("tolka_sentences_total") - before < 2000


def test_a_finished_file_leaves_the_focus_and_its_link_does_not_expire(page, both_ways):
    with page.expect_response(lambda response: response.request.method == "DELETE") as deleted:
        send(page, "my notes.markdown", "\n\n".join([HOUSE] * 300).encode())
        page.keyboard.type("The house")
    expect(page.get_by_role("link", name="Download my notes.de.markdown (German)")).to_be_visible()
    expect(page.locator("#text")).to_be_focused()
    assert both_ways.client.get(deleted.value.url).status_code == 404
    assert downloaded(page) == ("my notes.de.markdown", "\n\n".join([HAUS] * 300))


def test_an_encoding_is_chosen_in_place(page):
    send(page, "a.txt", "The café is wonderful.".encode("cp1252"))
    expect(page.get_by_label("Encoding")).to_have_value("cp1252")
    assert not re.search("--|`|utf-8", page.inner_text("#files p"))
    page.get_by_role("button", name="Try again").click()
    assert downloaded(page)[1] == "Das Café ist wunderbar."


def test_a_dropped_file_and_a_text_follow_the_glossary(page):
    translated(page, HOUSE, HAUS)
    page.click("#open-glossary")
    for text, key in (("house", "Tab"), ("Schloss", "Enter")):
        page.keyboard.type(text)
        page.keyboard.press(key)
    page.keyboard.press("Escape")
    shows(page, HAUS.replace("Haus", "Schloss"))
    page.reload()
    expect(page.locator("#swap")).to_be_enabled()
    files = page.evaluate_handle(
        "text => { const data = new DataTransfer(); data.items.add(new File([text], 'a.txt')); return data; }", HOUSE
    )
    page.dispatch_event("#text", "drop", {"dataTransfer": files})
    assert "Schloss" in downloaded(page)[1]


def test_a_long_text_fills_in_and_only_what_changes_is_sent(page):
    paragraphs, waiting = many_sentences(12, seed=4), held(page)
    page.fill("#text", "\n\n".join(paragraphs))
    next_of(page, waiting).continue_()
    expect(page.locator("#translation")).to_have_value(re.compile(r"^\w.*\n\n…$", re.DOTALL))
    assert "Translating…" in page.inner_text("#state") and page.is_disabled("#copy")
    while page.is_disabled("#copy"):
        waiting.pop().continue_() if waiting else page.wait_for_timeout(20)
    *same, _ = page.input_value("#translation").split("\n\n")
    page.fill("#text", "\n\n".join([*paragraphs[:-1], HOUSE]))
    route = next_of(page, waiting)
    assert route.request.post_data_json["q"] == [HOUSE]
    route.continue_()
    shows(page, "\n\n".join([*same, HAUS]))


def test_an_edit_is_copied_and_outlasts_changes_around_it(page):
    translated(page, f"Thank you. {HOUSE}", f"Vielen Dank. {HAUS}")
    page.click("#translation")
    page.keyboard.press("Control+End")
    page.keyboard.press("Backspace")
    page.keyboard.type(" 🙂!")
    page.click("#copy")
    edited = HAUS.replace(".", " 🙂!")
    assert clipboard(page) == f"Vielen Dank. {edited}"
    translated(page, f"The water is cold. {HOUSE}\n\nThank you.", f"Das Wasser ist kalt. {edited}\n\nVielen Dank.")


def test_a_warning_is_marked_in_place(page):
    pick(page, "source", "English")
    translated(page, f"{HOUSE} {FRENCH}", f"{HAUS} {FRENCH}")
    expect(page.locator("mark.warned")).to_have_text(FRENCH)
    page.get_by_role("button", name="1 sentence to check").click()
    expect(page.locator("#doubts")).to_contain_text("it seems to be French")


def test_by_keyboard_alone(page):
    page.keyboard.type(f"Thank you. {HOUSE}")
    shows(page, f"Vielen Dank. {HAUS}")
    for key in ("Shift+Tab", "Enter", "ArrowUp", "Enter", "Tab"):  # From German to French.
        page.keyboard.press(key)
    shows(page, re.compile("La maison"))
    first = page.input_value("#translation").partition("La maison")[0]
    for key in ("Tab", "Control+End"):
        page.keyboard.press(key)
    expect(page.locator("#sentence-source")).to_have_text(HOUSE)
    other = page.locator("#alternatives button").first.inner_text()
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    for key in (*["Tab"] * page.locator("#alternatives button").count(), "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#copy")).to_have_text("Copied")
    assert clipboard(page) == first + other


def test_right_to_left(page):
    pick(page, "target", "العربية")
    translated(page, HOUSE, "المنزل رائع.")
    page.click("#translation")
    mark, pane = (page.locator(each).bounding_box() for each in ("mark", "#translation"))
    assert mark["x"] > pane["x"] + pane["width"] / 2 and page.get_attribute("#translation", "lang") == "ar"


def test_markup_stays_text(page):
    markup = "<img src=x onerror=alert(1)>"
    translated(page, f"Please look at this: {markup}", re.compile(re.escape(markup)))
    page.click("#translation")
    send(page, f"{markup}.txt", HOUSE.encode())
    expect(page.locator("#files")).to_contain_text("Download")
    expect(page.locator("img")).to_have_count(0)


def test_on_a_phone_in_the_dark(page):
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.set_viewport_size({"width": 320, "height": 640})
    page.emulate_media(color_scheme="dark")
    translated(page, "See https://example.org/" + "a" * 400, re.compile("example.org"))
    above, below = (pane.bounding_box() for pane in page.locator(".pane").all())
    assert below["y"] >= above["y"] + above["height"] and page.evaluate("document.documentElement.scrollWidth") == 320
    assert page.evaluate(
        "[...document.querySelectorAll('textarea')].every((a) => a.scrollHeight <= a.clientHeight + 1)"
    )
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_the_api_docs_need_no_other_host(visit, server):
    page = visit(server.url, "/docs", ready=".opblock button")
    page.get_by_text("/v3/glossaries", exact=True).last.click()
    expect(page.locator(".opblock-body").first).to_contain_text("entries_format")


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
