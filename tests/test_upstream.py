"""Test that docs/upstream.md maps each of Kueue's topology specs to a scenario of the same kind, on the same nodes."""

import re
from collections import Counter

import pytest
from harness import ROOT

from rackproof.requirements import DeviceFeature
from rackproof.runner.feature_files import parse_file
from rackproof.runner.options import read_options
from rackproof.runner.planning import plan_scenario
from rackproof.runner.project import load_steps
from rackproof.targets.profile import load_profile

PAGE = ROOT / "docs/upstream.md"
ROWS = re.findall(r"^\| (\d+) \|(.*)\|.*\]\((.+?)\) \| `(.+)` \|(.*)\|$", PAGE.read_text(), re.MULTILINE)
KIND_PATTERN = re.compile(r"\b(AppWrapper|LeaderWorkerSet|StatefulSet|JobSet|\w*Job|pod group)\b")


def test_every_spec_has_table_row():
    assert [int(number) for number, *_ in ROWS] == list(range(1, 34))


@pytest.mark.parametrize(("number", "spec", "file", "name", "example"), ROWS, ids=[row[0] for row in ROWS])
def test_referenced_scenario_matches_spec(number, spec, file, name, example, tmp_path):
    load_steps(tmp_path)
    feature = parse_file(str(PAGE.parent / file))
    [outline] = [candidate for candidate in feature.walk_scenarios(with_outlines=True) if candidate.name == name]
    scenarios = {", ".join(filter(None, entry._row)): entry for entry in getattr(outline, "scenarios", ())}
    plan = plan_scenario((scenarios or {"": outline})[example.strip()], load_profile("local", tmp_path, {}))
    assert not plan.issues and not plan.known_faults and plan.steps[-1].step_type == "then"

    nodes = plan.story.cast.get_all("node")
    assert sorted(Counter(tuple(node.domains.values()) for node in nodes).values()) == [2] * 4
    assert {node.allocatable[plan.story.profile.gpu] for node in nodes} == {"1"}
    if kind := KIND_PATTERN.search(spec):
        assert kind[0].replace("pod group", "Pod") in {work.resource.kind for work in plan.story.cast.get_all("work")}


def test_each_device_spec_names_scenario_that_uses_devices(tmp_path):
    load_steps(tmp_path)
    rows = re.findall(r"^\| (whole-device|counter) \|.*\]\((.+?)\) \| `(.+)` \|$", PAGE.read_text(), re.MULTILINE)
    assert Counter(suite for suite, _, _ in rows) == {"whole-device": 13, "counter": 8}
    for suite, file, name in rows:
        feature = parse_file(str(PAGE.parent / file))
        [outline] = [candidate for candidate in feature.walk_scenarios(with_outlines=True) if candidate.name == name]
        plan = plan_scenario(getattr(outline, "scenarios", [outline])[0], load_profile("local", tmp_path, {}))
        assert not plan.issues and not plan.known_faults
        expected_feature = DeviceFeature.PARTITIONS if suite == "counter" else DeviceFeature.CLAIMS
        assert expected_feature in plan.story.requirements.device_features


def test_each_gang_scheduler_spec_names_scenario_that_its_scheduler_supports(tmp_path):
    load_steps(tmp_path)
    rows = re.findall(r"^\| ((?:KAI|Volcano) [^|]+)\|.*\]\((.+?)\) \| `(.+)` \|$", PAGE.read_text(), re.MULTILINE)
    spec_counts = Counter()
    for specs, file, name in rows:
        [scenario] = [entry for entry in parse_file(str(PAGE.parent / file)).scenarios if entry.name == name]
        for project, numbers in re.findall(r"(KAI|Volcano) ([^;]+)", specs):
            spec_counts[project] += len(numbers.split(","))
            plan = plan_scenario(scenario, read_options({"scheduler": project.lower()}, tmp_path).profile)
            assert plan.result is None and not plan.known_faults
    assert spec_counts == {"KAI": 7, "Volcano": 24}
