"""`tolka check`."""

import pytest

from tests.support.commands import tolka

CASES = {
    "txt": ("Hi there.\nIt costs £5.\n", "Hallo.\nEs kostet {}.\n", "line 2"),
    "json": ('{"a": {"b": "It costs £5."}}', '{{"c": "x", "a": {{"b": "Es kostet {}."}}}}', "key a.b"),
    "md": ("# Hi\n\nIt costs **£5**.\n", "# Hallo\n\nEs kostet **{}**.\n", "line 3"),
    "po": (None, '\nmsgid "It costs £5."\nmsgstr "Es kostet {}."\n', "line 2"),
    "xlf": (
        None,
        '<xliff><file><trans-unit id="a"><source>It costs £5.</source>'
        "<target>Es kostet {}.</target></trans-unit></file></xliff>",
        "unit a",
    ),
}


@pytest.mark.parametrize("kind", CASES)
def test_a_fault_has_its_place_and_fails_the_command(tmp_path, kind):
    source, translation, place = CASES[kind]
    paths = [tmp_path / f"en.{kind}"] * bool(source) + [tmp_path / f"de.{kind}"]
    paths[0].write_text(source or "", "utf-8")
    for price, report in (
        ("5 £", ""),
        ("5 €", f"{paths[-1]}: {place}: number: a quantity is missing or changed (£5)\n"),
    ):
        paths[-1].write_text(translation.format(price), "utf-8")
        done = tolka("check", "--from", "en", "--to", "de", *paths, TOLKA_HOME=tmp_path / "no models")
        assert (done.returncode, done.stdout.decode()) == (int(bool(report)), report)
    assert not (tmp_path / "no models").exists()


def test_files_that_are_not_aligned_are_refused(tmp_path):
    (tmp_path / "a").write_text("Hi\nHo\n")
    (tmp_path / "b").write_text("Hallo\n")
    done = tolka("check", "--from", "en", "--to", "de", tmp_path / "a", tmp_path / "b")
    assert done.returncode == 1 and b"from line 2 on" in done.stderr
