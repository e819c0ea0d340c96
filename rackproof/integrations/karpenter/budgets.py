"""Drain protection: PodDisruptionBudgets and the do-not-disrupt annotation."""

from rackproof.errors import Mistake
from rackproof.integrations.karpenter import api
from rackproof.integrations.karpenter.kinds import Workload
from rackproof.kube.objects import get_annotations, get_name
from rackproof.kube.resources import POD, POD_DISRUPTION_BUDGET
from rackproof.scenario.disruption_budgets import DisruptionBudget, build_pod_selector, wait_for_budget_status
from rackproof.scenario.judge import judge_of
from rackproof.scenario.observation import list_pods
from rackproof.scenario.story import Story
from rackproof.scenario.work import Work


def add_budget(story: Story, name: str, min_available: int, work: Work) -> None:
    """Create a PodDisruptionBudget and wait until its status counts the running pods of `work`.

    Until then, the API server rejects every eviction.
    """
    work.require_job_object("the labels of its pods")
    budget = story.cast.add(
        "disruption budget", DisruptionBudget(name, story.names.generate_name(name), work.namespace)
    )
    judge_of(story).event()
    stage, spec = story.stage, {"minAvailable": min_available, "selector": build_pod_selector(work)}
    stage.start_watch(POD_DISRUPTION_BUDGET)
    stage.create(POD_DISRUPTION_BUDGET, {"metadata": {"name": budget.object_name}, "spec": spec}, work.namespace)
    wait_for_budget_status(story)


def remove_budget(story: Story, budget: DisruptionBudget) -> None:
    if budget.removed:
        raise Mistake(f'The disruption budget "{budget.name}" was removed in an earlier step.')
    budget.removed = True
    judge_of(story).event()
    stage = story.stage
    stage.api.delete(POD_DISRUPTION_BUDGET, budget.object_name, budget.namespace or stage.namespace)
    wait_for_budget_status(story)


def allow_disruption(work: Work) -> None:
    """Remove the do-not-disrupt annotation from the existing pods of `work`.

    Patching the pod template instead would replace the pods independently of the drain.
    """
    if not (isinstance(work.kind, Workload) and work.kind.do_not_disrupt):
        raise Mistake(f'"{work.name}" is not marked "do not disrupt".')
    judge_of(work.story).event()
    stage, annotation_patch = work.story.stage, {"metadata": {"annotations": {api.DO_NOT_DISRUPT: None}}}
    for pod in list_pods(work):
        if api.DO_NOT_DISRUPT in get_annotations(pod):
            stage.journal.wait_for_write(POD, stage.patch(POD, get_name(pod), annotation_patch))
