"""Build a role's pod template, and the metadata that assigns work to its queue."""

from rackproof.kube.resources import Object
from rackproof.requirements import deep_merge
from rackproof.scenario.device_claims import replace_requests_with_claim
from rackproof.scenario.scheduler import get_work_scheduler
from rackproof.scenario.work import HOLD_GATE, ROLE_LABEL, WORK_LABEL, Role, Work


def build_metadata(work: Work) -> Object:
    scheduler = get_work_scheduler(work)
    metadata = {"name": work.object_name, "labels": scheduler.build_labels(work)}
    return metadata | ({"annotations": annotations} if (annotations := scheduler.build_annotations(work)) else {})


def build_identity_toleration(work: Work) -> Object:
    """Build a toleration unique to `work`. A scheduler may skip work that is equivalent to pending work."""
    return {"key": WORK_LABEL, "operator": "Equal", "value": work.object_name, "effect": "NoSchedule"}


def build_pod_template(work: Work, role: Role, **spec: object) -> Object:
    base_spec = work.story.stage.node_provider.build_pod_spec()
    resources = {"requests": role.requests, "limits": role.requests}
    template: Object = {
        "metadata": {"labels": {WORK_LABEL: work.object_name, ROLE_LABEL: role.label}},
        "spec": {
            **base_spec,
            "containers": [{**container, "resources": resources} for container in base_spec["containers"]],
            "nodeSelector": {**role.selector, **base_spec.get("nodeSelector", {})},
            "tolerations": [*base_spec.get("tolerations", ()), *role.tolerations, build_identity_toleration(work)],
            **({"affinity": _build_node_affinity(role.affinity)} if role.affinity else {}),
            **({"schedulingGates": [{"name": HOLD_GATE}]} if role.is_held else {}),
            **spec,
        },
    }
    template["spec"] = replace_requests_with_claim(work, role, template["spec"])
    return deep_merge(template, get_work_scheduler(work).build_template_patch(work, role))


def _build_node_affinity(alternatives: list[dict[str, str]]) -> Object:
    terms = [
        {"matchExpressions": [{"key": key, "operator": "In", "values": [value]} for key, value in labels.items()]}
        for labels in alternatives
    ]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
