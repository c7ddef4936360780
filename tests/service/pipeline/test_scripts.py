"""Other scripts: through small real models, and through a real vocabulary of a hundred languages."""

import re

import pytest
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tests.support.firefox import Shape, firefox_files, write_folder
from tests.support.scripted import pair_of, scripted
from tolka import Translator
from tolka.documents import html
from tolka_models.sources.hub import fetch

PROTECTED = ["{file}", "help@example.org", "https://example.org/a?b=1", "%1$s", ":name"]


def xlmr_pieces():
    name = "sentencepiece.bpe.model"
    return (fetch("FacebookAI/xlm-roberta-base", None, name) / name).read_bytes()


@pytest.fixture(scope="module")
def chinese(tmp_path_factory):
    folders = [
        write_folder(tmp_path_factory.mktemp("model") / pair, firefox_files(Shape(pair=pair, pieces=2000)))
        for pair in ("en-zh", "zh-en")
    ]
    with Translator(folders, 1) as translator:
        yield translator


@pytest.fixture(scope="module")
def say(translator):
    """Translates by a table of what the model should read. Its pieces are XLM-R's, less the marks that OPUS lacks."""
    proto = ModelProto.FromString(xlmr_pieces())
    for number, piece in enumerate(proto.pieces):
        piece.piece = f"<{number}>" if re.search("[’“”«»–]", piece.piece) else piece.piece
    pieces = proto.SerializeToString()

    def say(text, source, target, answers, glossary=None):
        pair = pair_of(translator, source, target, pieces)
        result = scripted(translator, text, answers.__getitem__, glossary, pair=pair, in_order=True)
        assert not result.warnings and not result.repairs
        return result.text

    return say


@pytest.mark.parametrize("kept", PROTECTED)
def test_a_model_carries_protected_text_into_and_out_of_chinese(chinese, kept):
    english, translated = f"Please write to {kept} for help. Thanks.", f"请发邮件到{kept}获取帮助。谢谢。"
    results = chinese.translate([english], "en", "zh") + chinese.translate([translated], "zh", "en")
    assert [(result.text, result.warnings) for result in results] == [(translated, ()), (english, ())]


@pytest.mark.parametrize(
    ("source", "target", "text", "expected"),
    [
        ("en", "zh", "The <b>cat</b> sleeps in the <i>garden</i>.", "猫在花园里睡觉。"),
        ("zh", "en", "<b>猫</b>在<i>花园</i>里睡觉。", "The cat sleeps in the garden."),
    ],
)
def test_a_model_carries_tags(chinese, source, target, text, expected):
    (result,) = chinese.translate([text], source, target, format="html")
    held = re.findall(r"<([bi])>(\w[^<]*)</\1>", result.text)
    assert re.sub("<.*?>", "", result.text) == expected and sorted(name for name, _ in held) == ["b", "i"]


@pytest.mark.parametrize(
    ("source", "target", "text", "answers", "expected"),
    [
        (
            "zh",
            "en",
            "打开my_file并保存。",
            {"打开my_file并保存。": "Open my_file and save."},
            "Open my_file and save.",
        ),
        ("en", "th", "Open {file} now", {"Open X1 now": "ทำการเปิดX1ทันที"}, "ทำการเปิด{file}ทันที"),
        ("th", "en", "ทำงาน", {"ทํางาน": "work"}, "work"),
        ("hy", "en", "Նա և ես", {"Նա եւ ես": "He and I"}, "He and I"),
        ("ko", "en", "{file}을 엽니다", {"X1을 엽니다": "Opens X1 now"}, "Opens {file} now"),
        ("en", "ru", "Open {file} now", {"Open X1 now": "Открой Х1 сейчас"}, "Открой {file} сейчас"),
        ("en", "ja", "Yes, I go. Why?", {"Yes, I go.": "はい,行きます。", "Why?": "なぜ?"}, "はい、行きます。なぜ？"),
        (
            "en",
            "de",
            "I don’t say “no” – ever",
            {'I don\'t say "no" - ever': "Ich sage niemals nein"},
            "Ich sage niemals nein",
        ),
        ("en", "tr", "THE CITY IS BIG", {"The City is big": "Şehir iri ve ılık"}, "ŞEHİR İRİ VE ILIK"),
        ("tr", "en", "Fiyat %50 arttı.", {"Fiyat %50 arttı.": "The price rose 50%."}, "The price rose 50%."),
        ("en", "ar", "Dear friend,", {"Dear friend,": "صديقي العزيز"}, "صديقي العزيز،"),
        ("ar", "en", "صديقي العزيز،", {"صديقي العزيز،": "Dear friend."}, "Dear friend,"),
        ("en", "zh", "3 million came.", {"3 million came.": "来了300万人。"}, "来了300万人。"),
        ("en", "zh", "E&xit...", {"Exit...": "退出..."}, "退出(&X)..."),
        ("zh", "en", "文件(&F)", {"文件": "Profile"}, "Pro&file"),
    ],
)
def test_what_the_model_reads_and_what_comes_back(say, source, target, text, answers, expected):
    assert say(text, source, target, answers) == expected


def test_tags_hold_single_words_in_a_script_without_spaces(say):
    text = "我喜欢<b>音乐</b>和<i>电影</i>。"
    assert say(html.passage(text), "zh", "ja", {"我喜欢音乐和电影。": "他喜欢音乐和电影。"}) == "他" + text[1:]


def test_a_wrong_magnitude_is_repaired_in_the_targets_own(translator):
    answers = {"3 million came.": "来了3万人。", "X1 came.": "来了X1人。"}
    pieces = xlmr_pieces()
    result = scripted(translator, "3 million came.", answers.get, pair=pair_of(translator, "en", "zh", pieces))
    assert (result.text, result.repairs) == ("来了300万人。", ("number",))


def test_a_plural_gets_the_targets_categories(say):
    answers = {
        "Found 1 file.": "Найден 1 файл.",
        "Found 4 files.": "Найдено 4 файла.",
        "Found 7 files.": "Найдено 7 файлов.",
    }
    assert say("Found {n, plural, one {# file} other {# files}}.", "en", "ru", answers) == (
        "{n, plural, one {Найден # файл} few {Найдено # файла} many {Найдено # файлов} other {Найдено # файлов}}."
    )
    assert say("{n, plural, one {# file} other {# files}}", "en", "ja", {"7 files": "7個のファイル"}) == (
        "{n, plural, other {#個のファイル}}"
    )
