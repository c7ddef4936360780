from tolka_models.languages import by_standard_code, closest, parse_pair


def test_language_codes():
    codes = by_standard_code(dict.fromkeys(["deu_Latn", "zho_Hans", "zho_Hant", "arb_Arab", "por", "pob", "nob_Latn"]))
    assert list(codes) == ["de", "zh", "zh-Hant", "ar", "pt", "pt-BR", "nb"]
    found = {"DE": "de", "de_CH": "de", "zh-TW": "zh-Hant", "zt": "zh-Hant", "zh-Hans": "zh", "PT-BR": "pt-BR"}
    found |= {"no": "nb", "nl": None, "": None, "../x": None}
    assert {code: closest(code, codes) for code in found} == found


def test_a_region_gets_the_general_code_before_another_regions():
    codes = by_standard_code(dict.fromkeys(["pob", "por", "kor_Hang", "jap"]))
    found = {"pt-PT": "pt", "pt": "pt", "pt-BR": "pt-BR", "ko": "ko", "ko-KR": "ko", "ja": None}
    assert {code: closest(code, codes) for code in found} == found and closest("ko", ["ko-Hang"])


def test_pairs_are_told_from_languages():
    found = {"de-en": ("de", "en"), "DE-EN": ("de", "en"), "en-zh_hant": ("en", "zh-Hant"), "pt-BR-en": ("pt-BR", "en")}
    found |= dict.fromkeys(["pt-BR", "zh-hant", "de", "t5-small", "../de-en"])
    assert {name: parse_pair(name) for name in found} == found
