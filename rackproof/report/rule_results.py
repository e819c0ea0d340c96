"""Aggregates scenario results into one status for each Rule, which the report calls a promise."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from rackproof.formatting import format_count
from rackproof.report.results import Outcome
from rackproof.report.stored import (
    FEATURE_DESCRIPTION_LABEL,
    RULE_DESCRIPTION_LABEL,
    RULE_LINE_LABEL,
    StoredResult,
    build_feature_titles,
)


class RuleStatus(StrEnum):
    """The status of a Rule, in descending severity. The lowercase member names are CSS classes."""

    NOT_KEPT = "not kept"
    UNKNOWN = "not known"
    """A scenario is broken: the setup failed."""
    KNOWN_FAULT = "known fault"
    NOT_TESTED = "not tested"
    PARTLY_TESTED = "partly tested"
    KEPT = "kept"

    @property
    def is_failure(self) -> bool:
        return self in (RuleStatus.NOT_KEPT, RuleStatus.UNKNOWN)


STATUS_BY_FAILURE_OUTCOME = {
    Outcome.FAILED: RuleStatus.NOT_KEPT,
    Outcome.BROKEN: RuleStatus.UNKNOWN,
    Outcome.KNOWN_FAULT: RuleStatus.KNOWN_FAULT,
}


@dataclass(eq=False)
class RuleResult:
    title: str
    description: str
    results: list[StoredResult] = field(default_factory=list)

    @property
    def status(self) -> RuleStatus:
        return aggregate_outcomes(result.outcome for result in self.results)


@dataclass
class FeatureResult:
    """The Rule results of one feature."""

    name: str
    description: str
    rules: list[RuleResult]


def aggregate_outcomes(outcomes: Iterable[Outcome]) -> RuleStatus:
    """Return the status for `outcomes`. It is `KEPT` only if every scenario passed."""
    distinct_outcomes = set(outcomes)
    if worst_status := next(
        (status for outcome, status in STATUS_BY_FAILURE_OUTCOME.items() if outcome in distinct_outcomes), None
    ):
        return worst_status
    if Outcome.PASSED not in distinct_outcomes:
        return RuleStatus.NOT_TESTED
    return RuleStatus.KEPT if len(distinct_outcomes) == 1 else RuleStatus.PARTLY_TESTED


def build_feature_results(results: Sequence[StoredResult]) -> list[FeatureResult]:
    """Group `results` by feature and Rule, with failing features first.

    A scenario outside any Rule gets its own `RuleResult`.
    """
    feature_results: dict[object, FeatureResult] = {}
    rules: dict[object, RuleResult] = {}
    titles = build_feature_titles(results)
    for result in results:
        labels, file = result.labels, result.location[0]
        feature_name, rule_name = labels.get("feature", ""), labels.get("story")
        feature_result = feature_results.setdefault(
            (file, feature_name),
            FeatureResult(titles[file, feature_name], labels.get(FEATURE_DESCRIPTION_LABEL, ""), []),
        )
        if (key := (file, feature_name, rule_name or result.location, labels.get(RULE_LINE_LABEL))) not in rules:
            rules[key] = RuleResult(
                rule_name or format_scenario_name(result.name), labels.get(RULE_DESCRIPTION_LABEL, "")
            )
            feature_result.rules.append(rules[key])
        rules[key].results.append(result)
    return sorted(
        feature_results.values(),
        key=lambda candidate: not any(rule_result.status.is_failure for rule_result in candidate.rules),
    )


def count_statuses(statuses: Iterable[RuleStatus]) -> dict[RuleStatus, int]:
    """Count each status that occurs in `statuses`, in descending severity."""
    counts = Counter(statuses)
    return {status: counts[status] for status in RuleStatus if counts[status]}


def format_headline(statuses: Sequence[RuleStatus]) -> str:
    counts, rule_count = Counter(statuses), len(statuses)
    if counts[RuleStatus.KEPT] == rule_count:
        return f"All {rule_count} promises are kept" if rule_count > 1 else "The promise is kept"
    status = next(
        (candidate for candidate in RuleStatus if candidate.is_failure and counts[candidate]), RuleStatus.KEPT
    )
    status_text = (
        "could not be checked" if status is RuleStatus.UNKNOWN else f"{'is' if counts[status] == 1 else 'are'} {status}"
    )
    return f"{counts[status]} of {format_count(rule_count, 'promise')} {status_text}"


def format_scenario_name(name: str) -> str:
    """Remove the row number that behave appends to an outline row's `name`, and parenthesize the Examples title."""
    return re.sub(r" -- @\d+\.\d+ *(.*)$", lambda match: f" ({match[1]})" if match[1] else "", name)
