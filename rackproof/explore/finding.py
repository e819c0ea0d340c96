"""Shrink one invariant violation to a minimal scenario that reproduces it.

Hypothesis shrinks sequentially, and one trial takes many seconds. So each round tries every edit concurrently, and the
next round combines the edits that preserved the failure.
"""

from collections.abc import Sequence
from itertools import pairwise

from rackproof.explore.edits import REQUIRED_COLUMNS, Edit, apply_edits, compute_size, get_item_key, list_edits
from rackproof.explore.script import Script, normalize_text
from rackproof.explore.trials import Trial

COMBINED_BATCH_COUNT = 6
BASELINE_STEP_PREFIXES = ("a queue", "the job")
"""Prefixes of the baseline steps, which are not features: a cohort or a stateful set can substitute for them."""


class Finding:
    def __init__(self, trial: Trial) -> None:
        self.trial = Trial(_collapse_assertions(trial.script), trial.outcome, trial.message)
        self.is_minimal = False
        self._base_script = self.trial.script
        self._edit_sets: list[list[Edit]] = [[edit] for edit in list_edits(self._base_script)]

    def subsumes(self, trial: Trial) -> bool:
        """Return whether `trial` has the same failure signature and uses every feature of this finding."""
        return trial.failure_signature == self.trial.failure_signature and _extract_features(
            self.trial.script
        ) <= _extract_features(trial.script)

    def build_candidates(self) -> list[Script]:
        return [apply_edits(self._base_script, edits) for edits in self._edit_sets]

    def record_results(self, trials: Sequence[Trial]) -> None:
        """Update the smallest failing trial and the next edits from `trials`, which has one trial per candidate."""
        reproductions = [
            pair
            for pair in zip(self._edit_sets, trials, strict=True)
            if pair[1].failure_signature == self.trial.failure_signature
        ]
        self.trial = min(
            [self.trial, *(trial for _, trial in reproductions)], key=lambda trial: compute_size(trial.script)
        )
        single_edits = [edits[0] for edits, _ in reproductions if len(edits) == 1]
        if len(single_edits) > 1:
            counts = {
                -(-len(single_edits) * batch_index // COMBINED_BATCH_COUNT)
                for batch_index in range(COMBINED_BATCH_COUNT + 1)
            }
            self._edit_sets = [single_edits[:count] for count in sorted(counts) if count > 1]
        else:
            self.is_minimal = self.trial.script == self._base_script
            self._base_script = self.trial.script
            self._edit_sets = [[edit] for edit in list_edits(self._base_script)]


def _collapse_assertions(script: Script) -> Script:
    """Keep only the last of consecutive Then steps. Any one of them waits until the cluster is stable."""
    return (
        *(step for step, next_step in pairwise(script) if {step.keyword, next_step.keyword} != {"Then"}),
        script[-1],
    )


def _extract_features(script: Script) -> set[str]:
    setup_steps = [step for step in script if step.keyword != "Then"]
    sentences = {
        normalize_text(step.sentence) for step in setup_steps if not step.sentence.startswith(BASELINE_STEP_PREFIXES)
    }
    cells = [
        (column_name, text)
        for step in setup_steps
        for _, _, column_name, text in step.cells
        if column_name not in REQUIRED_COLUMNS
    ]
    keys = {
        get_item_key(item)
        for column_name, text in cells
        if column_name == "labels"
        for item in text.split(", ")
        if "/" in item
    }
    return sentences | keys | {column_name for column_name, _ in cells}
