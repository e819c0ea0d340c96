"""The kinds of work that any scheduler can run."""
