"""Rewrite the objects that invariants read, so that devices count like any other resource."""

from collections import defaultdict

from rackproof.kube import devices as dra
from rackproof.kube.objects import get_name
from rackproof.kube.resources import Object
from rackproof.requirements import deep_merge
from rackproof.scenario.device_state import build_accounting, get_journal_state
from rackproof.scenario.story import Story


class DeviceUsage:
    """Without devices, each method returns its argument."""

    def __init__(self, story: Story) -> None:
        self._is_active = bool(story.plan.requirements.device_features)
        self._accounting = build_accounting(story, get_journal_state(story))
        self._claim_specs: dict[str, dict[str, Object]] = defaultdict(dict)
        for template in story.stage.journal.list_objects(dra.CLAIM_TEMPLATE):
            self._claim_specs[template["metadata"]["namespace"]][get_name(template)] = template["spec"]["spec"]

    def convert_node(self, node: Object) -> Object:
        return self._accounting.add_available_devices(node) if self._is_active else node

    def convert_pod(self, pod: Object) -> Object:
        return self._accounting.add_allocated_devices(pod) if self._is_active else pod

    def convert_workload(self, workload: Object) -> Object:
        """Add the claims of each pod set to its requests, and remove them if those numbers express them in full."""
        if not self._is_active:
            return workload
        claim_specs, pod_sets = self._claim_specs[workload["metadata"]["namespace"]], []
        for pod_set in workload["spec"]["podSets"]:
            pod_spec = self._accounting.add_requested_devices(pod_set["template"]["spec"], claim_specs)
            if all(
                self._is_plain(claim_specs.get(entry.get("resourceClaimTemplateName")))
                for entry in pod_spec.get("resourceClaims", ())
            ):
                pod_spec.pop("resourceClaims", None)
            pod_sets.append(pod_set | {"template": pod_set["template"] | {"spec": pod_spec}})
        return deep_merge(workload, {"spec": {"podSets": pod_sets}})

    def _is_plain(self, claim_spec: Object | None) -> bool:
        if not claim_spec or claim_spec.get("devices", {}).get("constraints"):
            return False
        return all(
            (exactly := request.get("exactly"))
            and exactly.keys() <= {"deviceClassName", "allocationMode", "count"}
            and "count" in exactly
            and self._accounting.is_counted(exactly["deviceClassName"])
            for request in claim_spec.get("devices", {}).get("requests", ())
        )
