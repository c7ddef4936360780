"""Text ⇄ sentences."""
