"""How often the checks blame a good translation, and how often they catch a damaged one.

    python -m benchmarks.checks FOLDER [--show KIND]

FOLDER has a file xx-yy.tsv.gz for each direction, whose columns are a source, its reference and a model's translation.
"""

import gzip
import random
import statistics
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click
import regex

import tolka


def damaged(source: str, good: str, rng: random.Random) -> Iterator[tuple[str, str]]:
    yield "cut to half", good[: len(good) // 2]
    yield "cut to two thirds", good[: 2 * len(good) // 3]
    yield "cut to half, with its stop", good[: len(good) // 2].rstrip() + good[-1]
    yield "untranslated", source
    if regex.search(r"\d", source) and (digits := list(regex.finditer(r"\d", good))):
        digit = rng.choice(digits)
        other = chr(ord(digit[0]) - int(digit[0]) + (int(digit[0]) + rng.randint(1, 9)) % 10)
        yield "one digit wrong", good[: digit.start()] + other + good[digit.end() :]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--show", help="Print the references that draw this kind of fault.")
def main(folder: Path, show: str | None) -> None:
    rng, kinds = random.Random(0), Counter[str]()
    shares: dict[str, dict[str, float]] = {}
    for path in sorted(folder.glob("*.tsv.gz")):
        pair = path.name.removesuffix(".tsv.gz")
        blamed: dict[str, list[bool]] = {}
        for line in gzip.decompress(path.read_bytes()).decode().rstrip("\n").split("\n"):
            source, reference, modelled = line.split("\t")
            for case, text in [("references", reference), ("a model's", modelled), *damaged(source, reference, rng)]:
                found = tolka.check(source, text, *pair.split("-"))
                blamed.setdefault(case, []).append(bool(found))
                for fault in found if case == "references" else ():
                    kinds[fault.kind.value] += 1
                    if fault.kind == show:
                        print(pair, fault.detail, source, text, sep=" | ")
        for case, own in blamed.items():
            shares.setdefault(case, {})[pair] = statistics.mean(own)
    print("| Translations | Mean | Least | Most |\n|---|---:|---:|---:|")
    for case, own in shares.items():
        ends = (f"{own[pair]:.1%} ({pair})" for pair in (min(own, key=own.__getitem__), max(own, key=own.__getitem__)))
        print(f"| {case} | {statistics.mean(own.values()):.2%} | {' | '.join(ends)} |")
    print("Faults in the references:", dict(kinds))


if __name__ == "__main__":
    main()
