"""Suggests phrases for an undefined step, by meaning, with the step's own values.

`sentences` reduces text to values and concepts, `templates` fills a phrase with those values, and `ranking` compares
the concepts with those of each phrase and its paraphrases. The data files are read only when a step is undefined.
"""

from rackproof.phrases.suggestions.messages import describe_alternatives, describe_undefined_step

__all__ = ["describe_alternatives", "describe_undefined_step"]
