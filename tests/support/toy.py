"""A word-for-word language. As a script, it writes FOLDER/train, dev and test: toy.py FOLDER [SEED]."""

import random
import string
import sys
from pathlib import Path


def write_toy(folder, seed=0, words=40, pairs=20_000, longest=12):
    rng, names = random.Random(seed), {}
    while len(names) < 2 * words:
        names["".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 7)))] = None
    lexicon = list(zip(list(names)[:words], list(names)[words:], strict=True))
    folder.mkdir(parents=True, exist_ok=True)
    for part, count in {"train": pairs, "dev": 200, "test": 200}.items():
        sentences = [rng.choices(lexicon, k=rng.randint(3, longest)) for _ in range(count)]
        for side, language in enumerate(("en", "de")):
            lines = (" ".join(entry[side] for entry in sentence) + "\n" for sentence in sentences)
            (folder / f"{part}.{language}").write_text("".join(lines))
    return folder


if __name__ == "__main__":
    write_toy(Path(sys.argv[1]), *map(int, sys.argv[2:]))
