"""Translate labels between a scenario and its leased nodes, and pin every pod spec to those nodes."""

from typing import TYPE_CHECKING, Any

from rackproof.kube.api import Api
from rackproof.kube.objects import get_labels
from rackproof.kube.resources import NAMESPACE, NODE, Object
from rackproof.requirements import WorkKind
from rackproof.targets.profile import Profile
from rackproof.targets.real.cluster_info import ClusterInfo
from rackproof.targets.real.kueue_adapter import KueueVersionAdapter
from rackproof.targets.real.kueue_integrations import QUEUE_LABEL, check_namespace, check_submission
from rackproof.targets.real.pods import convert_to_ray_pod_spec

if TYPE_CHECKING:
    from rackproof.targets.real.node_provider import LeasedNodeProvider

REQUIRED_AFFINITY_KEY = "requiredDuringSchedulingIgnoredDuringExecution"


class ScenarioApiAdapter(KueueVersionAdapter):
    node_provider: LeasedNodeProvider

    def __init__(self, raw_api: Api, cluster_info: ClusterInfo, profile: Profile) -> None:
        super().__init__(cluster_info)
        self._raw_api, self._profile = raw_api, profile
        self.unchecked_work_kinds: set[WorkKind] = set()

    def convert_request(self, path: str, body: Any) -> Any:
        if path == NAMESPACE.build_path():
            labels = {**self._profile.namespace_labels, **get_labels(body)}
            return {**body, "metadata": {**body["metadata"], "labels": labels}}
        if isinstance(body, dict) and "kind" in body:
            body = self._translate_fragment(body, runs_ray=path.startswith("/apis/ray.io/"))
            self._check_first_submission(path, body)
        elif "/pods/" in path:
            for container in body.get("spec", {}).get("containers", ()):
                self.node_provider.check_resize_requests(container.get("resources", {}).get("requests", {}))
        return super().convert_request(path, body)

    def convert_response(self, path: str, api_object: Object) -> Object:
        if path.startswith(NODE.build_path()):
            return {
                **api_object,
                "metadata": {**api_object["metadata"], "labels": self.node_provider.get_scenario_labels(api_object)},
            }
        return super().convert_response(path, api_object)

    def _check_first_submission(self, path: str, manifest: Object) -> None:
        if "metadata" not in manifest:
            return
        work_kind = WorkKind(manifest.get("apiVersion", ""), manifest["kind"], QUEUE_LABEL in get_labels(manifest))
        if work_kind in self.unchecked_work_kinds:
            configuration = self._cluster_info.kueue_configuration
            if work_kind.is_queued and configuration and self._cluster_info.is_namespace_selector_enforced:
                check_namespace(self._raw_api.get(NAMESPACE, path.split("/")[-2]), configuration)
            check_submission(self._raw_api, path, manifest, work_kind.is_queued)
            self.unchecked_work_kinds.discard(work_kind)

    def _translate_fragment(self, fragment: Any, runs_ray: bool) -> Any:
        if isinstance(fragment, list):
            return [self._translate_fragment(item, runs_ray) for item in fragment]
        if not isinstance(fragment, dict):
            return fragment
        fragment = {key: self._translate_fragment(value, runs_ray) for key, value in fragment.items()}
        for key in fragment.keys() & {"nodeSelector", "nodeLabels"}:
            fragment[key] = dict(self.node_provider.translate_label(*pair) for pair in fragment[key].items())
        if not isinstance(fragment.get("containers"), list):
            return fragment
        if runs_ray and self._profile.ray_image:
            fragment = convert_to_ray_pod_spec(fragment, self._profile.ray_image)
        return self._pin_pod_spec(fragment)

    def _pin_pod_spec(self, pod_spec: Object) -> Object:
        affinity = pod_spec.get("affinity", {})
        node_affinity = affinity.get("nodeAffinity", {})
        terms = [
            {
                **term,
                "matchExpressions": [
                    *map(self._translate_expression, term.get("matchExpressions", ())),
                    self.node_provider.affinity_expression,
                ],
            }
            for term in node_affinity.get(REQUIRED_AFFINITY_KEY, {}).get("nodeSelectorTerms") or [{}]
        ]
        pinned_affinity = {
            **affinity,
            "nodeAffinity": {**node_affinity, REQUIRED_AFFINITY_KEY: {"nodeSelectorTerms": terms}},
        }
        return {**pod_spec, "affinity": pinned_affinity, "priorityClassName": self.node_provider.priority_class}

    def _translate_expression(self, expression: Object) -> Object:
        key, translate = expression["key"], self.node_provider.translate_label
        values = (
            {"values": [translate(key, value)[1] for value in expression["values"]]} if "values" in expression else {}
        )
        return {**expression, "key": translate(key, "")[0], **values}
