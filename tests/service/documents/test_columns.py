"""A column of JSON Lines and Parquet files."""

import pyarrow
import pytest
from pyarrow import parquet

from tolka import InputError

HOUSE, HAUS = "The house is wonderful.", "Das Haus ist wunderbar."


def test_json_lines_keep_every_byte(translator, tmp_path):
    lines = ['{"n":1.10,"text":"The house is wonderful.", "z":{"a":1e400} } ', "", '{"text":null}', "{}", '{"text":""}']
    (path := tmp_path / "A.JSONL").write_bytes(b"\xef\xbb\xbf" + "\r\n".join(lines).encode())
    translator.translate_file(path, path, "auto", "de", column="text")
    assert path.read_bytes().decode().split("\r\n") == [
        lines[0][:-2] + f', "text_de": "{HAUS}"}} ',
        "",
        '{"text":null, "text_de": null}',
        '{"text_de": null}',
        '{"text":"", "text_de": ""}',
    ]


@pytest.mark.parametrize("kind", [pyarrow.string(), pyarrow.large_string(), pyarrow.dictionary("int32", "string")])
def test_parquet_gains_a_column(translator, tmp_path, kind):
    table = pyarrow.table({"id": [1, 2, 3], "text": pyarrow.array([HOUSE, None, ""], kind)})
    parquet.write_table(table, path := tmp_path / "a.parquet", row_group_size=2)
    translator.translate_file(path, path, "en", "de", column="text")
    result = parquet.read_table(path)
    assert result.schema.field("text").type == kind
    assert result.to_pydict() == table.to_pydict() | {"text_de": [HAUS, None, ""]}


@pytest.mark.parametrize(
    ("name", "content", "column", "cause"),
    [
        ("a.jsonl", '{"text": "Hi"}', None, "the argument `column`"),
        ("a.jsonl", '{"text": "Hi"}', "txet", "no record has the field 'txet'"),
        ("a.jsonl", '{"text": "Hi"}\n{"text": 1}', "text", "line 2: 'text' is not text"),
        ("a.jsonl", '{"text": "Hi"}\n{', "text", "line 2"),
        ("a.jsonl", '[{"text": "Hi"}]', "text", "not a JSON object"),
        ("a.jsonl", '{"text": "\\ud800"}', "text", "line 1.*surrogate"),
        ("a.jsonl", '{"text": "Hi", "text_de": ""}', "text", "'text_de' already"),
        ("a.txt", "Hi", "text", "have columns"),
        ("a.parquet", "PAR1", "text", "a.parquet"),
        ("a.parquet", {"body": ["Hi"]}, "text", r"has \['body'\]"),
        ("a.parquet", {"text": [["Hi"]]}, "text", "not text"),
    ],
)
def test_a_bad_table_is_named_and_leaves_no_output(translator, tmp_path, name, content, column, cause):
    path = tmp_path / name
    path.write_text(content) if isinstance(content, str) else parquet.write_table(pyarrow.table(content), path)
    with pytest.raises(InputError, match=cause):
        translator.translate_file(path, tmp_path / "out", "en", "de", column=column)
    assert list(tmp_path.iterdir()) == [path]


def translated(translator, tmp_path, name, text, **options):
    (path := tmp_path / name).write_bytes(text.encode())
    translator.translate_file(path, path, "en", "de", **options)
    return path.read_bytes().decode()


@pytest.mark.parametrize(("name", "sign"), [("a.csv", ","), ("a.csv", ";"), ("a.csv", "|"), ("a.tsv", "\t")])
@pytest.mark.parametrize(("mark", "ending"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_csv_keeps_its_dialect(translator, tmp_path, name, sign, mark, ending):
    def table(*rows):
        return mark + "".join(sign.join(row) + ending for row in rows)

    html = '"<p class=""a"">{}</p>"'.format
    source = table(["id", "a", "b"], ["007", HOUSE, html(HOUSE)], [""], ["house", f'"{HOUSE}{ending}1"'])
    assert translated(translator, tmp_path, name, source) == source.replace(HOUSE, HAUS)
    assert translated(translator, tmp_path, name, source, column=["a", "b"]) == table(
        ["id", "a", "b", "a_de", "b_de"],
        ["007", HOUSE, html(HOUSE), HAUS, html(HAUS)],
        [""],
        ["house", f'"{HOUSE}{ending}1"', "", f'"{HAUS}{ending}1"', ""],
    )


def test_a_translation_does_not_become_a_formula(translator, tmp_path):
    assert translated(translator, tmp_path, "a.csv", "a\ncat\n", glossary={"cat": "=A1"}) == "a\n'=A1\n"


@pytest.mark.parametrize(
    ("text", "cause"), [('a\n"Hi\nthere', "row 2 has a quotation"), ("a\nHi,x", "row 2 has more"), ("b", "needs one")]
)
def test_a_bad_csv_is_named(translator, tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        translated(translator, tmp_path, "a.csv", text, column="a")


def test_json_lines_take_several_columns(translator, tmp_path):
    result = translated(translator, tmp_path, "a.jsonl", f'{{"a": "{HOUSE}", "b": null}}', column=["a", "b"])
    assert result == f'{{"a": "{HOUSE}", "b": null, "a_de": "{HAUS}", "b_de": null}}'


def test_a_title_above_the_header_stays(translator, tmp_path):
    source = f"The old shop, in May\n\nid;text;n\n1;{HOUSE};2\n2;{HOUSE};3,5\n"
    assert translated(translator, tmp_path, "a.csv", source) == source.replace(HOUSE, HAUS)
    assert translated(translator, tmp_path, "a.csv", source, column="text").startswith(
        "The old shop, in May\n\nid;text;n;text_de\n"
    )
