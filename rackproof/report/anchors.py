"""The URL fragments of Rules and scenarios. They depend on no line number, outcome or time, so links outlast a run."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from rackproof.report.rule_results import FeatureResult, RuleResult, format_scenario_name
from rackproof.report.stored import DIRECTORY_PARAMETER

MAX_SLUG_LENGTH, DIGEST_LENGTH = 48, 8


class Anchors:
    def __init__(self, features: Sequence[FeatureResult]) -> None:
        self._counts = Counter[str]()
        self.by_rule: dict[RuleResult, str] = {}
        self.by_result_file: dict[Path, str] = {}
        for rule in (rule for feature in features for rule in feature.rules):
            self.by_rule[rule] = self._create_anchor("promise", rule.title, rule.results[0].location[0])
            for result in rule.results:
                self.by_result_file[result.file] = self._create_anchor(
                    "scenario",
                    format_scenario_name(result.name),
                    result.location[0],
                    "" if result.is_synthetic else result.history_id,
                    result.parameters.get(DIRECTORY_PARAMETER, ""),
                )

    def _create_anchor(self, prefix: str, title: str, *identity: str) -> str:
        slug = "-".join(re.findall("[a-z0-9]+", title.lower()))[:MAX_SLUG_LENGTH].rstrip("-")
        digest = hashlib.sha256("\0".join([title, *identity]).encode()).hexdigest()[:DIGEST_LENGTH]
        anchor = "-".join(filter(None, (prefix, slug, digest)))
        self._counts[anchor] += 1
        return anchor if self._counts[anchor] == 1 else f"{anchor}-{self._counts[anchor]}"
