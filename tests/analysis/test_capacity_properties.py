"""On generated clusters, a real Job of each reported maximum starts, and one with one more pod does not."""

import json
import os
import random

import pytest
from harness import run_rackproof
from small_clusters import (
    HOSTNAME,
    RACK,
    build_flavor,
    build_job,
    build_node,
    build_object,
    build_queue,
    build_resource_groups,
    save_snapshot,
    start_cluster,
    submit_job,
)

from rackproof.kube.resources import JOB
from rackproof.scenario import work_events
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import build_work_view, list_pods
from rackproof.schedulers.kueue.workloads import list_workloads

SEEDS = range(*map(int, os.environ.get("RACKPROOF_TEST_SEEDS", "0,4").split(",")))
QUEUES = ("red", "green", "blue")
GPUS_PER_NODE = 2


class GeneratedCluster:
    def __init__(self, seed):
        self.random = choose = random.Random(seed)
        self.is_topology_aware = seed % 3 != 1
        self.nodes = [build_node(f"n{index}", f"r{index % 2}", GPUS_PER_NODE) for index in range(choose.randint(4, 6))]
        self.nodes[0]["spec"]["unschedulable"] = choose.random() < 0.3
        quotas = [choose.randint(0, 4) for _ in QUEUES]
        cohort_quota = choose.choice((0, 0, 2))
        self.objects = build_flavor(is_topology_aware=self.is_topology_aware)
        self.objects.append(
            build_object(
                "Cohort", "inner", {"parentName": "all", "resourceGroups": build_resource_groups(cohort_quota)}
            )
        )
        for name, quota in zip(QUEUES, quotas, strict=True):
            limits = choose.choice(
                ({}, {}, {"borrowingLimit": choose.randint(0, 3)}, {"lendingLimit": choose.randint(0, quota)})
            )
            preemption = {"reclaimWithinCohort": choose.choice(("Any", "Any", "Never", "LowerPriority"))}
            self.objects += build_queue(
                name, quota, limits, cohortName=choose.choice(("all", "inner")), preemption=preemption
            )
        self.total_quota = sum(quotas) + cohort_quota
        self.has_enough_nodes = self.total_quota <= GPUS_PER_NODE * sum(
            not node["spec"].get("unschedulable") for node in self.nodes
        )


class JobRunner:
    def __init__(self, story):
        self.story, self.job_count = story, 0

    def submit_job(self, queue, pod_count, level=None):
        self.job_count += 1
        return submit_job(self.story, build_job(f"job-{self.job_count}", queue, pod_count, level=level))

    def delete_jobs(self, works):
        for work in works:
            work_events.delete_work(work)
        self.story.stage.journal.wait_until(
            "the jobs to be gone", lambda: not any(list_workloads(work) or list_pods(work) for work in works)
        )
        for work in works:
            self.story.cast.remove("work", work.name)

    def can_start(self, queue, pod_count, level=None):
        work = self.submit_job(queue, pod_count, level)
        judge_of(self.story).wait_until_stable(stop_condition=lambda: build_work_view(work).runs)
        is_running = build_work_view(work).runs
        self.delete_jobs([work])
        return is_running

    def assert_maximum(self, description, queue, pod_count, level=None, is_exact=True):
        """The larger job comes first, since only one that starts can disturb other work."""
        assert not is_exact or not self.can_start(queue, pod_count + 1, level), (
            f"{description} of {queue} exceeds {pod_count}"
        )
        assert not pod_count or self.can_start(queue, pod_count, level), (
            f"{description} of {queue} is below {pod_count}"
        )


def read_capacities(path):
    completed = run_rackproof("capacity", path, "--json")
    assert completed.returncode == 0, completed.stderr
    return {entry["queue"]: entry for entry in json.loads(completed.stdout)["queues"]}


@pytest.mark.extra
@pytest.mark.parametrize("seed", SEEDS)
def test_reported_maximum_starts_and_one_more_pod_does_not(seed, tmp_path):
    cluster = GeneratedCluster(seed)
    queue, *other_queues = cluster.random.sample(QUEUES, len(QUEUES))
    with start_cluster(tmp_path, cluster.nodes, cluster.objects) as story:
        runner, works = JobRunner(story), []
        for name in (*other_queues, *other_queues):
            work = runner.submit_job(name, cluster.random.randint(1, 3))
            judge_of(story).wait_until_stable(
                stop_condition=lambda work=work: build_work_view(work).runs or build_work_view(work).refusal
            )
            works.append(work)
        stalled_works = [work for work in works if not build_work_view(work).runs]
        runner.delete_jobs(stalled_works)
        capacity = read_capacities(save_snapshot(story))[queue]

        # Only a job that starts changes the placement of the others, so each figure needs that job last.
        level, name = (
            cluster.random.choice(((None, ""), (RACK, "rack"), (HOSTNAME, "node")))
            if cluster.is_topology_aware
            else (None, "")
        )
        is_exact = cluster.is_topology_aware or cluster.has_enough_nodes
        runner.assert_maximum(
            f"now {name}", queue, capacity["largest_jobs"].get(name, capacity["now"]), level, is_exact
        )
        runner.delete_jobs([work for work in works if work not in stalled_works])
        runner.assert_maximum("reachable", queue, capacity["reachable"])

        # One-pod jobs that never run out take all that their queues can get, and return after a preemption.
        for index in range(cluster.total_quota):
            for other_queue in other_queues:
                story.stage.api.create(JOB, build_job(f"competitor-{index}", other_queue, 1), other_queue)
        judge_of(story).event()
        judge_of(story).wait_until_stable()
        runner.assert_maximum("guaranteed", queue, capacity["guaranteed"], is_exact=cluster.has_enough_nodes)
