"""Keep a project's translations up to date, and never overwrite a person's work."""
