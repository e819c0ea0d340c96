"""Select a job's pods for a PodDisruptionBudget, and wait for the status that the Eviction API reads."""

from dataclasses import dataclass
from functools import partial

from rackproof.errors import Unsupported
from rackproof.kube.objects import get_condition, get_labels, is_condition_true, is_deleting, matches_selector
from rackproof.kube.resources import POD, POD_DISRUPTION_BUDGET, Object
from rackproof.scenario.cast import EntityType
from rackproof.scenario.observation import list_pods
from rackproof.scenario.story import Story
from rackproof.scenario.work import BACKGROUND_WORK, WORK_ENTITY, WORK_LABEL, Work


@dataclass
class DisruptionBudget:
    name: str
    object_name: str
    namespace: str | None = None
    """None for the scenario's namespace."""
    is_loaded: bool = False
    removed: bool = False


BUDGET_ENTITY = EntityType[DisruptionBudget]("disruption budget")


def register_loaded_budget(story: Story, name: str, namespace: str) -> None:
    """Register a user's budget as `namespace/name`, and as `name` unless another namespace has that name too."""
    story.cast.put(BUDGET_ENTITY, DisruptionBudget(f"{namespace}/{name}", name, namespace, is_loaded=True))
    story.cast.put(BUDGET_ENTITY, DisruptionBudget(name, name, namespace, is_loaded=True))
    choices = [f'"{entry.name}"' for entry in story.cast.get_all(BUDGET_ENTITY) if entry.name.endswith(f"/{name}")]
    if len(choices) > 1:
        message = f'Several namespaces have a disruption budget "{name}". Say which, as in {" or ".join(choices[:3])}.'
        story.cast.remove(BUDGET_ENTITY, name, message)
    story.postconditions.append(partial(require_no_budget_over_snapshot_work, story))


def require_no_budget_over_snapshot_work(story: Story) -> None:
    """Raise Unsupported if a loaded budget could select pods of a snapshot, which records none of their labels."""
    budget_names = {
        entry.namespace: entry.object_name for entry in story.cast.get_all(BUDGET_ENTITY) if entry.is_loaded
    }
    for work in (*story.cast.get_all(WORK_ENTITY), *story.cast.get_all(BACKGROUND_WORK)):
        if work.namespace in budget_names:
            work.require_job_object(f'whether the disruption budget "{budget_names[work.namespace]}" selects its pods')


def build_pod_selector(work: Work) -> Object:
    """Build a label selector for the current and future pods of `work`, and no others."""
    if work.has_identity_labels:
        return {"matchLabels": {WORK_LABEL: work.object_name}}
    if work.objects and (selector := work.objects[0]["spec"].get("selector")):
        return dict(selector)
    # Each operator labels its pods with the name of their owner.
    pods = list_pods(work)
    names = {work.name, work.object_name}
    labels = {
        key: value
        for key, value in (get_labels(pods[0]).items() if pods else ())
        if value in names and all(get_labels(pod).get(key) == value for pod in pods)
    }
    other_pods = (pod for pod in work.story.stage.journal.list_objects(POD) if not work.owns_pod(pod))
    if not labels or any(_is_selected({"matchLabels": labels}, work.namespace, pod) for pod in other_pods):
        raise Unsupported(f'No label identifies the pods of "{work.name}". Load a PodDisruptionBudget from a file.')
    return {"matchLabels": labels}


def wait_for_budget_status(story: Story) -> None:
    """Wait until the status of every budget counts the current pods."""
    stage, journal = story.stage, story.stage.journal
    if not story.cast.get_all(BUDGET_ENTITY):
        return
    stage.start_watch(POD, POD_DISRUPTION_BUDGET)
    for resource in (POD, POD_DISRUPTION_BUDGET):
        journal.wait_for_sync(resource)
    journal.wait_until(
        "the status of the disruption budgets",
        lambda: all(map(partial(_is_status_current, story), journal.list_objects(POD_DISRUPTION_BUDGET))),
    )


def _is_status_current(story: Story, budget: Object) -> bool:
    # This budget allows no eviction, and its counts are never updated.
    if (get_condition(budget, "DisruptionAllowed") or {}).get("reason") == "SyncFailed":
        return True
    status, selector = budget.get("status", {}), budget.get("spec", {}).get("selector")
    healthy_count = sum(
        _is_selected(selector, budget["metadata"]["namespace"], pod)
        for pod in story.stage.journal.list_objects(POD)
        if is_condition_true(pod, "Ready") and not is_deleting(pod)
    )
    is_observed = status.get("observedGeneration") == budget["metadata"]["generation"]
    return is_observed and not status.get("disruptedPods") and status["currentHealthy"] == healthy_count


def _is_selected(selector: Object | None, namespace: str | None, pod: Object) -> bool:
    """An empty `selector` matches every pod in `namespace`, and a missing one matches none."""
    is_in_namespace = pod["metadata"]["namespace"] == namespace
    return selector is not None and is_in_namespace and matches_selector(selector, get_labels(pod))


def require_no_source_budget(story: Story, pods: list[Object]) -> None:
    """Raise Unsupported if a budget in a snapshot's source could deny the eviction of one of `pods`."""
    for work in (*story.cast.get_all(WORK_ENTITY), *story.cast.get_all(BACKGROUND_WORK)):
        if work.source_budget and any(map(work.owns_pod, pods)):
            raise Unsupported(
                f'The PodDisruptionBudget "{work.source_budget}" covers "{work.name}" in the snapshot\'s source, '
                "and could block this drain. A snapshot does not hold the job that would replace its pods."
            )
