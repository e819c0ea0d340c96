"""Property-based bug search: generate scenarios as text, run them with the standard steps, and shrink failures."""
