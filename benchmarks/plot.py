"""BLEU against speed, from the bulk rows that compare.py prints: plot.py OUT < TABLE."""

import sys

from matplotlib import pyplot

NAMES = {"CTranslate2": "CTranslate2 int8", "python": "Tolka", "python:google-t5/t5-small": "Tolka without PVQ"}


def main() -> None:
    rows = [line.strip("| \n").split(" | ") for line in sys.stdin if line.startswith("| bulk ")]
    figure, axes = pyplot.subplots(figsize=(7, 3.6), layout="constrained")
    for engine, name in NAMES.items():
        points = [(float(row[4].removesuffix("/s")), float(row[6]), row[2]) for row in rows if row[3] == engine]
        axes.plot(*list(zip(*points, strict=True))[:2], marker="o", label=name)
        for *point, beam in points:
            axes.annotate(beam, point, (4, 5), textcoords="offset points")
    axes.set(xlabel="Sentences/s (each point has its beam)", ylabel="BLEU", xlim=0)
    axes.margins(y=0.15)
    axes.legend(loc="lower left")
    figure.savefig(sys.argv[1], dpi=100)


if __name__ == "__main__":
    main()
