"""Facts about a language, from CLDR, Unicode and word lists."""
