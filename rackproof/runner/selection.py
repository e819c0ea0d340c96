"""Scenario selection in addition to behave's selection by tag, name and line."""

import re
from pathlib import Path
from typing import Any

from rackproof.errors import Mistake
from rackproof.runner.feature_files import InvalidScenario

OPT_IN_TAG = "scale"


def select_scenarios(runner: Any) -> list[Any]:
    """Return the scenarios to run.

    A `@scale` scenario is included only if the command line names that tag or its file.
    """
    config = runner.config
    named_paths = {Path(re.sub(r":\d+$", "", path)).resolve() for path in config.paths}
    named_tags, selected_scenarios = re.findall(r"[^\s()@,~]+", str(config.tag_expression)), []
    for feature in runner.features:
        is_opted_in = OPT_IN_TAG in named_tags or Path(feature.filename).resolve() in named_paths
        for scenario in feature.walk_scenarios():
            if isinstance(scenario, InvalidScenario):
                # Selection by line has marked it as skipped.
                scenario.should_skip = False
                selected_scenarios.append(scenario)
            elif OPT_IN_TAG in scenario.effective_tags and not is_opted_in:
                scenario.mark_skipped()
            elif scenario.should_run(config):
                selected_scenarios.append(scenario)
    if not selected_scenarios:
        raise Mistake("No scenario is selected, so nothing would be proved.")
    return selected_scenarios


def select_shard(scenarios: list[Any], shard_number: int, shard_count: int) -> list[Any]:
    """Return shard `shard_number` (1-based) of `shard_count`, and mark the other scenarios as skipped.

    Assignment is round-robin, so that every slow file is spread over the shards.
    """
    for index, scenario in enumerate(scenarios):
        if index % shard_count != shard_number - 1:
            scenario.mark_skipped()
    return scenarios[shard_number - 1 :: shard_count]
