"""Declare steps as phrases with typed fields.

In a phrase, `{amount}` is a field and `{other:work}` is a field whose name differs from its type. `pod(s)` matches
singular and plural, and `[, {placement}]` is optional. A step function receives the `Story` (scenario context), the
fields as keyword arguments, and `table` if it declares that parameter.
"""

from rackproof.phrases.fields import Field, add_field
from rackproof.phrases.phrase import given, then, when

__all__ = ["Field", "add_field", "given", "then", "when"]
