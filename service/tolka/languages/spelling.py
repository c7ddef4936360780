"""Letters that older text, and so a model trained on it, has in place of a language's own."""

OUTDATED_LETTERS = {"ro": str.maketrans("şţŞŢ", "șțȘȚ")}
