"""Convert between v1beta2, which scenarios use, and the API version that an older Kueue serves."""

import re
from typing import Any

from rackproof.kube.api import ApiAdapter
from rackproof.kube.resources import Object
from rackproof.targets.real.cluster_info import KUEUE_GROUP, ClusterInfo

KUEUE_PATH = re.compile(rf"/apis/{re.escape(KUEUE_GROUP)}/v1beta2(?P<rest>(?:/namespaces/[^/]+)?/(?P<plural>\w+).*)")
V1BETA1_STOP_SEARCH_POLICIES = {"whenCanBorrow": "Borrow", "whenCanPreempt": "Preempt"}


class KueueVersionAdapter(ApiAdapter):
    """Converts Kueue objects, except a Workload's assignment, which scenarios parse in both formats."""

    def __init__(self, cluster_info: ClusterInfo) -> None:
        self._cluster_info = cluster_info

    def convert_path(self, path: str) -> str:
        old_api_version = self._find_old_api_version(path)
        return path.replace(f"{KUEUE_GROUP}/v1beta2", old_api_version, 1) if old_api_version else path

    def convert_request(self, path: str, body: Any) -> Any:
        if not (old_api_version := self._find_old_api_version(path)):
            return body
        body = _rename_spec_key(body, "cohortName", "cohort")
        if fungibility := body.get("spec", {}).get("flavorFungibility"):
            converted_policies = {
                key: V1BETA1_STOP_SEARCH_POLICIES[key] if policy == "MayStopSearch" else policy
                for key, policy in fungibility.items()
            }
            body = {**body, "spec": {**body["spec"], "flavorFungibility": converted_policies}}
        return {**body, "apiVersion": old_api_version} if "apiVersion" in body else body

    def convert_response(self, path: str, api_object: Object) -> Object:
        return _rename_spec_key(api_object, "cohort", "cohortName") if self._find_old_api_version(path) else api_object

    def _find_old_api_version(self, path: str) -> str | None:
        """Return the older API version served for `path`, or None. Until Kueue 0.14, Topology was in v1alpha1."""
        path_match = KUEUE_PATH.fullmatch(path)
        served_resource = self._cluster_info.get_kueue_resource(path_match["plural"]) if path_match else None
        return (
            served_resource.api_version
            if served_resource and not served_resource.api_version.endswith("/v1beta2")
            else None
        )


def _rename_spec_key(api_object: Object, old_key: str, new_key: str) -> Object:
    if old_key not in api_object.get("spec", ()):
        return api_object
    return {
        **api_object,
        "spec": {new_key if key == old_key else key: value for key, value in api_object["spec"].items()},
    }
