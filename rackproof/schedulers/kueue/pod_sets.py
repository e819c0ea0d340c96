"""Read the roles of a user's work from the pod sets of its Workload."""

from collections import Counter

from rackproof.kube.objects import HOSTNAME_LABEL
from rackproof.kube.pod_resources import compute_pod_requests
from rackproof.kube.resources import Object
from rackproof.scenario.topologies import TopologyRegistry
from rackproof.scenario.value_parsers import Placement, SliceConstraint
from rackproof.scenario.work import Role, Work
from rackproof.schedulers.kueue.allocation_snapshot import Quantities
from rackproof.schedulers.kueue.api import qualify_key
from rackproof.schedulers.kueue.workloads import get_pod_set_role

ANNOTATION_BY_FIELD = {
    "required": qualify_key("podset-required-topology"),
    "podSetSliceRequiredTopology": qualify_key("podset-slice-required-topology"),
    "podSetSliceSize": qualify_key("podset-slice-size"),
}


def read_pod_set_roles(work: Work, pod_sets: list[Object]) -> list[Role]:
    """Return a role with the requests and constraints of each pod set. Several may have one name."""
    hierarchy = work.story.get_singleton(TopologyRegistry).build_hierarchy()
    level_by_key = {keys[-1]: level for level, keys in hierarchy.domain_keys.items()} | {HOSTNAME_LABEL: "node"}
    pod_counts = {role.name: role.pod_count for role in work.roles}
    pod_sets = [pod_set for pod_set in pod_sets if pod_set["count"]]
    group_sizes = Counter(pod_set.get("topologyRequest", {}).get("podSetGroupName") for pod_set in pod_sets)
    roles = []
    for pod_set in pod_sets:
        name, spec = get_pod_set_role(work, pod_set), pod_set["template"]["spec"]
        request = pod_set.get("topologyRequest") or _parse_topology_annotations(pod_set["template"])
        requests = {resource: str(value) for resource, value in compute_template_requests(pod_set).items()}
        role = Role(name, pod_counts[name], requests, selector=spec.get("nodeSelector", {}))
        role.tolerations = spec.get("tolerations", [])
        role.is_grouped = "podSetGroupName" in request and group_sizes[request["podSetGroupName"]] > 1
        if mode := next(filter(request.__contains__, ("required", "preferred")), None):
            role.placement = Placement(mode, level_by_key.get(request[mode], request[mode]))
        role.slices = [SliceConstraint(size, level_by_key.get(key, key)) for key, size in _list_slices(request)]
        roles.append(role)
    return roles


def compute_template_requests(pod_set: Object) -> Quantities:
    """Return the requests of one pod of `pod_set`. Only a pod, not its template, has its limits copied to them."""

    def fill_requests(container: Object) -> Object:
        resources = container.get("resources", {})
        return {**container, "resources": {"requests": resources.get("limits", {}) | resources.get("requests", {})}}

    spec = pod_set["template"]["spec"]
    containers = {key: list(map(fill_requests, spec.get(key, ()))) for key in ("containers", "initContainers")}
    return compute_pod_requests({"spec": spec | containers})


def _parse_topology_annotations(template: Object) -> Object:
    """Return the requirements of `template` as a topologyRequest, for pods for which Kueue has written none."""
    annotations = template.get("metadata", {}).get("annotations", {})
    request = {field: annotations[key] for field, key in ANNOTATION_BY_FIELD.items() if key in annotations}
    size = request.pop("podSetSliceSize", "")
    return request | ({"podSetSliceSize": int(size)} if size.isdecimal() and int(size) else {})


def _list_slices(request: Object) -> list[tuple[str, int]]:
    if layers := request.get("podsetSliceRequiredTopologyConstraints"):
        return [(layer["topology"], layer["size"]) for layer in layers]
    key = request.get("podSetSliceRequiredTopology")
    return [(key, request["podSetSliceSize"])] if key and "podSetSliceSize" in request else []
