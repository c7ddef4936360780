"""Text for tests, written for this project."""

import random

SENTENCES = [
    "Good morning.",
    "The committee will publish its report on the new railway line next spring.",
    "Could you tell me where the nearest pharmacy is?",
    "Prices rose by 3.5 percent last year, the fastest increase since 2008.",
    "She said that she had never seen the documents and did not know who had signed them.",
    "Please restart the computer after the update has been installed.",
    "Heavy rain closed several roads in the north of the country on Tuesday evening.",
    "Although the museum was founded more than a century ago, most of its collection has never been shown.",
]
PAIRS = {
    "Das Haus ist wunderbar.": "The house is wonderful.",
    "Die Katze schläft im Garten.": "The cat sleeps in the garden.",
    "Bitte senden Sie X1 heute.": "Please send X1 today.",
    "Wir trinken morgens Kaffee.": "We drink coffee in the morning.",
    "Der Zug kommt später.": "The train comes later.",
    "Vielen Dank.": "Thank you very much.",
}


def many_sentences(count, seed=0):
    """Distinct sentences of varied length."""
    who = ["my neighbour", "the young doctor", "a tired driver", "our teacher", "the mayor of the town", "Anna"]
    did = ["bought", "painted", "could not find", "has finally sold", "wants to repair", "photographed"]
    what = ["a red bicycle", "the old bridge", "three wooden chairs", "her father's boat", "the kitchen door"]
    when = ["", " yesterday", " before the winter", " on Friday morning", " after a long and difficult meeting"]
    rng, sentences = random.Random(seed), {}
    while len(sentences) < count:
        clauses = [
            f"{rng.choice(who)} {rng.choice(did)} {rng.choice(what)}{rng.choice(when)}"
            for _ in range(rng.choice([1, 1, 2, 3]))
        ]
        text = rng.choice([", and ", ", because ", ", but "]).join(clauses)
        sentences[text[0].upper() + text[1:] + "."] = None
    return list(sentences)
