"""Postcondition of every scenario with queued work: no pod runs outside its topology assignment."""

from collections import Counter

from rackproof.kube.objects import get_annotations, get_labels, get_name, has_terminated, is_condition_true, is_deleting
from rackproof.kube.resources import NODE, POD
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import list_pods
from rackproof.scenario.story import Story
from rackproof.scenario.work import Work, list_submitted_work
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.workloads import list_workloads


def assert_pods_within_assignments(story: Story) -> None:
    def find_violation() -> str | None:
        return next(filter(None, map(_find_work_violation, list_submitted_work(story))), None)

    story.stage.journal.wait_for_sync(POD)
    if not judge_of(story).wait_until(lambda: not find_violation()):
        raise AssertionError(f"After the last step, {find_violation()}.")


def _find_work_violation(work: Work) -> str | None:
    labels_by_node = {get_name(node): get_labels(node) for node in work.story.stage.journal.list_objects(NODE)}
    workloads = {
        get_name(workload): workload for workload in list_workloads(work) if not is_condition_true(workload, "Finished")
    }
    assignments = {
        (name, assignment["name"]): kueue.get_assigned_domains(assignment)
        for name, workload in workloads.items()
        for assignment in kueue.list_assignments(workload)
    }
    pod_counts: Counter[object] = Counter()
    for pod in list_pods(work):
        node, workload = pod["spec"].get("nodeName"), get_annotations(pod).get(kueue.qualify_key("workload"), "")
        if not node or has_terminated(pod) or is_deleting(pod) or workload not in workloads:
            continue
        location = f'a pod of "{work.name}" is on the node "{work.story.names.get_display_name(node)}"'
        pod_set = workload, get_labels(pod).get(kueue.qualify_key("podset"), "")
        if pod_set not in assignments:
            return f"{location}, though the work holds no quota"
        levels, assigned_counts = assignments[pod_set]
        domain = tuple(labels_by_node.get(node, {}).get(level, "") for level in levels)
        pod_counts[pod_set, domain] += 1
        if levels and pod_counts[pod_set, domain] > assigned_counts[domain]:
            return f"{location}, outside the topology assignment that Kueue gave it"
    return None
