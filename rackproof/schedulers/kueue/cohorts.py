"""Register and create named cohorts, and set their own quotas."""

from dataclasses import dataclass

from rackproof.errors import Mistake, build_unknown_name_error
from rackproof.files.traversal import select_strings
from rackproof.kube.objects import get_name
from rackproof.kube.resources import Object
from rackproof.scenario import value_parsers
from rackproof.scenario.cast import EntityType
from rackproof.scenario.judge import judge_of
from rackproof.scenario.story import Story
from rackproof.scenario.tables import Table, attach_line_number
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.expectations import validate_flavor_name
from rackproof.schedulers.kueue.queue_events import patch_cluster_queue
from rackproof.schedulers.kueue.queues import QUEUE_ENTITY
from rackproof.schedulers.kueue.quotas import get_quota_entries


@dataclass
class Cohort:
    name: str
    object_name: str


COHORT_ENTITY = EntityType[Cohort]("cohort")


def register_loaded_cohorts(story: Story, body: Object) -> None:
    """Register the cohorts that `body`, a Cohort or a ClusterQueue, names. A cohort exists even without an object."""
    names = {get_name(body)} if body["kind"] == kueue.COHORT.kind else set()
    for name in names.union(*(select_strings(body, "spec", key) for key in ("cohortName", "cohort", "parentName"))):
        story.cast.put(COHORT_ENTITY, Cohort(name, name))


def add_cohorts(story: Story, table: Table) -> None:
    story.need("kueue")
    definitions = []
    for row in table.parse_rows(["cohort"], ["parent", "queues"]):
        with attach_line_number(row.line_numbers["cohort"]):
            parent = {"parentName": story.cast.get(COHORT_ENTITY, row["parent"]).object_name} if "parent" in row else {}
            queues = [
                story.cast.get(QUEUE_ENTITY, name)
                for name in row.parse_optional("queues", value_parsers.split_items, [])
            ]
            cohort = story.cast.add(COHORT_ENTITY, Cohort(row["cohort"], story.names.generate_name(row["cohort"])))
            definitions.append((cohort, parent, queues))
            for queue in queues:
                # The planning pass ends before the patch, and later steps require the membership.
                if queue.declared_spec:
                    queue.declared_spec["cohortName"] = cohort.object_name
    for cohort, parent, queues in definitions:
        story.stage.create(kueue.COHORT, {"metadata": {"name": cohort.object_name}, "spec": parent})
        for queue in queues:
            patch_cluster_queue(story, queue, {"cohortName": cohort.object_name})


def set_cohort_quota(story: Story, cohort: Cohort, quantities: value_parsers.ResourceList, flavor: str | None) -> None:
    """Set the nominal quota of `cohort` itself. `flavor` may be None if only one under it covers each resource."""
    if flavor is not None:
        validate_flavor_name(story, flavor)
    judge, stage, name = judge_of(story), story.stage, cohort.object_name
    judge.event()
    stage.start_watch(kueue.COHORT, kueue.CLUSTER_QUEUE)
    stage.journal.wait_for_sync(kueue.COHORT)
    stored_cohort = stage.journal.find_object(kueue.COHORT, name)
    entries = get_quota_entries((stored_cohort or {}).get("spec", {}))
    for resource, quantity in quantities.items():
        key = _select_flavor(story, cohort, resource, flavor), resource
        entries[key] = {**entries.get(key, {}), "name": resource, "nominalQuota": quantity}
    spec = {"resourceGroups": [_build_resource_group(entries)]}
    if stored_cohort:
        stage.patch(kueue.COHORT, name, {"spec": spec})
    else:
        stage.create(kueue.COHORT, {"metadata": {"name": name}, "spec": spec})
    # A Cohort has no status that shows whether Kueue has observed the change.
    judge.wait_until_stable()


def _select_flavor(story: Story, cohort: Cohort, resource: str, flavor_filter: str | None) -> str:
    """Return the object name of the one flavor of `resource` in the subtree of `cohort` that `flavor_filter` allows."""
    flavors = {
        story.names.get_display_name(flavor): flavor
        for spec in _list_subtree_specs(story, cohort.object_name)
        for flavor, covered in get_quota_entries(spec)
        if covered == resource
    }
    if not flavors:
        raise Mistake(f'No queue under the cohort "{cohort.name}" has a quota of {resource}, so none could borrow it.')
    if flavor_filter is not None and flavor_filter not in flavors:
        raise build_unknown_name_error(f'flavor of {resource} under "{cohort.name}":', flavor_filter, flavors)
    if flavor_filter is None and len(flavors) > 1:
        raise Mistake(
            f'"{cohort.name}" has several flavors of {resource}. Say which, as in: of the flavor "{min(flavors)}".'
        )
    return flavors[flavor_filter or min(flavors)]


def _list_subtree_specs(story: Story, root_name: str) -> list[Object]:
    """List the specs of the Cohort `root_name`, and of the Cohorts and ClusterQueues under it."""
    journal = story.stage.journal
    cohort_specs = {get_name(cohort): cohort.get("spec", {}) for cohort in journal.list_objects(kueue.COHORT)}
    names = {root_name}
    while children := {name for name, spec in cohort_specs.items() if spec.get("parentName") in names} - names:
        names |= children
    queue_specs = (queue["spec"] for queue in journal.list_objects(kueue.CLUSTER_QUEUE))
    return [
        *(spec for name, spec in cohort_specs.items() if name in names),
        *(spec for spec in queue_specs if spec.get("cohortName") in names),
    ]


def _build_resource_group(entries: dict[tuple[str, str], Object]) -> Object:
    """Build one group of all `entries`. A cohort's groups do not affect flavor assignment, and a zero adds no quota."""
    flavors, resources = (list(dict.fromkeys(names)) for names in zip(*entries, strict=True))
    return {
        "coveredResources": resources,
        "flavors": [
            {
                "name": flavor,
                "resources": [entries.get((flavor, name), {"name": name, "nominalQuota": "0"}) for name in resources],
            }
            for flavor in flavors
        ],
    }
