"""Return a used lab to its initial state, which takes a fraction of the CPU time that an API server takes to start.

Every controller restarts, so only etcd and the API server remain. etcd gets its initial contents back, and the API
server follows by its watches.
"""

from collections import defaultdict
from functools import cached_property

from rackproof.errors import InfrastructureError
from rackproof.kube.resources import Resource
from rackproof.lab.components import COMPONENTS
from rackproof.lab.directory import LabDirectory
from rackproof.lab.environment import LabEnvironment
from rackproof.lab.etcd_client import EtcdClient
from rackproof.lab.spec import LabSpec

RESETTABLE_BUILT_IN_PREFIXES = frozenset((
    *("minions", "namespaces", "pods", "podtemplates", "events", "configmaps", "secrets", "serviceaccounts"),
    *("jobs", "deployments", "replicasets", "statefulsets", "daemonsets", "controllerrevisions"),
    *("poddisruptionbudgets", "priorityclasses", "runtimeclasses", "services/specs", "ipaddresses"),
    *("deviceclasses", "resourceslices", "resourceclaims", "resourceclaimtemplates"),
))  # fmt: skip
"""Key prefixes of the built-in resources that the API server holds only in caches that it updates by a watch.

It keeps LimitRanges and ResourceQuotas for 30 s, and reloads admission policies on a timer.
"""
API_EXTENSION_GROUPS = ("apiextensions.k8s.io", "apiregistration.k8s.io")
IGNORED_PREFIXES = ("leases", "masterleases")
"""Processes renew their own leases."""


class LabResetter:
    """Create it right after startup, which sets the initial state."""

    def __init__(self, lab: LabEnvironment) -> None:
        self._lab, self._etcd = lab, EtcdClient(LabDirectory(lab.directory))
        self._initial_revisions = self._list_revisions()
        self._initial_values = {
            key: self._etcd.read_value(key, revision)
            for key, revision in self._initial_revisions.items()
            if _is_resettable(_get_prefix(key))
        }

    def reset_lab(self, spec: LabSpec) -> None:
        """Reset the lab, and apply the settings of `spec`. After an InfrastructureError, the lab is unusable."""
        lab = self._lab
        lab.stop_controllers()
        self._restore_keys()
        lab.processes.clear_logs()
        lab.spec = spec
        for name in spec.versions:
            COMPONENTS[name].apply_settings(lab)
        lab.restart_controllers()
        # A request of the previous scenario may have been in flight.
        for key in self._list_revisions().keys() - self._initial_revisions:
            if _get_prefix(key) != "events":
                raise InfrastructureError(f"The key {key} was created during the reset.")

    def _restore_keys(self) -> None:
        revisions = self._list_revisions()
        values_by_prefix: dict[str, dict[str, bytes | None]] = defaultdict(dict)
        for key in revisions.keys() | self._initial_revisions:
            if revisions.get(key) != self._initial_revisions.get(key):
                if not _is_resettable(_get_prefix(key)):
                    raise InfrastructureError(f"The API server may retain the effects of the key {key}.")
                values_by_prefix[_get_prefix(key)][key] = self._initial_values.get(key)
        for prefix, values in values_by_prefix.items():
            revision = self._etcd.write_values(values)
            # Events have no watch cache. For the others, this request waits until that cache has the revision.
            if prefix != "events":
                query = {"resourceVersion": str(revision), "resourceVersionMatch": "NotOlderThan"}
                self._lab.api.request("GET", self._resources_by_prefix[prefix].build_path(None), query=query)

    def _list_revisions(self) -> dict[str, int]:
        revisions = self._etcd.list_revisions()
        return {key: revision for key, revision in revisions.items() if _get_prefix(key) not in IGNORED_PREFIXES}

    @cached_property
    def _resources_by_prefix(self) -> dict[str, Resource]:
        resources: dict[str, Resource] = {}
        for resource in self._lab.api.discover_resources():
            resources.setdefault(resource.plural, resource)
            resources[f"{resource.api_version.partition('/')[0]}/{resource.plural}"] = resource
        return resources | {"minions": resources["nodes"], "services/specs": resources["services"]}


def _get_prefix(key: str) -> str:
    """Return the part of `key` that identifies its resource: a plural, which for a custom resource follows a group."""
    first, second, *_ = *key.split("/"), ""
    return f"{first}/{second}" if "." in first or first == "services" else first


def _is_resettable(prefix: str) -> bool:
    group = prefix.partition("/")[0]
    return prefix in RESETTABLE_BUILT_IN_PREFIXES or ("." in group and group not in API_EXTENSION_GROUPS)
