"""Markdown and MDX, as documentation sites write them."""
