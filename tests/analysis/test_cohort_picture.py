"""The `--picture` option of `rackproof capacity` and `rackproof diff`."""

from decimal import Decimal
from xml.etree import ElementTree

import pytest
from browser import list_text_collisions
from harness import run_rackproof
from small_clusters import (
    GPU,
    RECLAIM,
    build_flavor,
    build_job,
    build_node,
    build_object,
    build_queue,
    build_resource_groups,
    save_snapshot,
    start_cluster,
    submit_job,
    write_objects,
)

from rackproof.analysis.capacity_results import CapacityChange, CapacityComparison, CapacityReport, QueueCapacity
from rackproof.analysis.cohort_trees import QueueLoan, build_cohort_trees
from rackproof.analysis.inputs import read_cluster
from rackproof.report.cohort_picture import write_capacity_picture, write_comparison_picture

NODES = [build_node(f"n{index}", f"r{index // 2}") for index in range(6)]


def build_cohorts(research_quota):
    return [
        build_object("Cohort", "science", {"parentName": "company", "resourceGroups": build_resource_groups(4)}),
        *build_queue("research", research_quota, cohortName="science", preemption=RECLAIM),
        *build_queue("students", 4, cohortName="science"),
        *build_queue("serving", 32 - research_quota, {"lendingLimit": 2, "borrowingLimit": 0}, cohortName="company"),
    ]


def read_objects(directory, objects):
    return read_cluster(write_objects(directory / "cluster.yaml", NODES, build_flavor(), objects), None, "0.19.2")


def read_picture_text(file):
    return " ".join(text.text for text in ElementTree.parse(file).iterfind(".//{*}text"))


def test_trees_include_implicit_and_queueless_cohorts_and_end_at_cycles(tmp_path):
    objects = [
        *build_cohorts(24),
        build_object("Cohort", "spare", {"parentName": "company", "resourceGroups": build_resource_groups(2)}),
        build_object("Cohort", "loop", {"parentName": "loop"}),
        *build_queue("looped", 1, cohortName="loop"),
    ]
    capacities = [QueueCapacity(name, "h100", Decimal(1)) for name in ("looped", "research", "serving")]
    company, rootless = build_cohort_trees(read_objects(tmp_path, objects), capacities, ("h100", GPU))
    assert (company.name, [queue.queue for queue in company.queues]) == ("company", ["serving"])
    assert [(tree.name, tree.own_quota, len(tree.queues)) for tree in company.cohorts] == [
        ("science", 4, 1),
        ("spare", 2, 0),
    ]
    assert (rootless.name, [queue.queue for queue in rootless.queues]) == (None, ["looped"])


def test_comparison_marks_new_and_removed_queues(tmp_path):
    contents, one = read_objects(tmp_path, build_cohorts(24)), Decimal(1)
    changes = [
        CapacityChange("research", "h100", *[(one, None)] * 4),
        CapacityChange("serving", "h100", *[(None, one)] * 4),
    ]
    write_comparison_picture(tmp_path / "a.svg", (contents, contents), CapacityComparison(GPU, changes, []), GPU)
    before, after = read_picture_text(tmp_path / "a.svg").split("After:")
    assert ("research" in before, "Removed" in before, "serving" in before) == (True, True, False)
    assert ("serving" in after, "New" in after, "research" in after) == (True, True, False)


@pytest.mark.parametrize("command", [["capacity", "a.yaml"], ["diff", "a.yaml", "b.yaml"]])
@pytest.mark.parametrize(
    ("name", "message"),
    [("mine.svg", "is not marked as Rackproof's"), ("a.yaml", "must end in .svg"), ("mine.svg/a.svg", "be written")],
)
def test_unusable_picture_file_is_rejected_before_any_input_is_read(tmp_path, command, name, message):
    (tmp_path / "mine.svg").write_text("mine")
    completed = run_rackproof(*command, "--picture", name, cwd=tmp_path)
    assert completed.returncode and message in completed.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"mine.svg": "mine"}


@pytest.mark.extra
def test_long_names_stay_text_and_do_not_overprint(chromium, tmp_path):
    name, cohort = "team-" * 12 + "a", "<script>" + "www-" * 20
    report = CapacityReport(GPU, [QueueCapacity(name, "h100", *map(Decimal, (8192, 8192, 16384)))], [], Decimal())
    contents = read_objects(tmp_path, build_queue(name, 8192, cohortName=cohort))
    loans = {(name, "h100"): QueueLoan(Decimal(9000), Decimal(808))}
    write_capacity_picture(tmp_path / "a.svg", contents, report, loans, GPU)
    assert cohort in read_picture_text(tmp_path / "a.svg").replace(" ", "")
    assert list_text_collisions(chromium, (tmp_path / "a.svg").read_text()) == []


@pytest.mark.extra
def test_capacity_picture_shows_loans_that_kueue_reports(tmp_path):
    with start_cluster(tmp_path, NODES, build_flavor(), build_cohorts(24)) as story:
        submit_job(story, build_job("one", "students", 2, 7))
        snapshot = save_snapshot(story)
    completed = run_rackproof("capacity", snapshot, "--picture", "pictures/a.svg", cwd=tmp_path)
    assert completed.returncode == 0, completed.stderr
    text = read_picture_text(tmp_path / "pictures/a.svg")
    assert "cohort company serving Quota 8, guaranteed 6, can reach 8 Can lend 2 Runs 0 now" in text
    assert "Can borrow 10 Can lend 24, and get it back Runs 0 now, and leaves 24 idle" in text
    assert "Can borrow 30 Can lend 4 Runs 14 now, and borrows 10" in text


@pytest.mark.extra
def test_diff_picture_shows_both_trees_and_their_changes(tmp_path):
    paths = [write_objects(tmp_path / f"{n}.yaml", NODES, build_flavor(), build_cohorts(n)) for n in (24, 16)]
    completed = run_rackproof("diff", *paths, "--picture", "a.svg", cwd=tmp_path)
    assert completed.returncode == 0, completed.stderr
    before, after = read_picture_text(tmp_path / "a.svg").split("After:")
    assert "research Quota 24, guaranteed 24, can reach 34" in before and "→" not in before
    assert "quota 24 → 16, guaranteed 24 → 16, can reach 34 → 26" in after
