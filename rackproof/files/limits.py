"""Limits on input size. Each is well above real usage."""

MAX_INPUT_BYTES = 200_000_000
"""Applies to one file, and to the total of the files in a directory."""
MAX_ALIASED_VALUES = 1_000_000
"""The number of values to which the YAML aliases of one file may expand."""
MAX_NESTING_DEPTH = 100
