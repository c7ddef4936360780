from pathlib import Path

ROOT = Path(__file__).parents[2]
RECIPES = ROOT / "training/recipes"
RELEASED = ROOT / "tests/released"
DOCUMENTS = ROOT / "tests/service/documents/samples"
