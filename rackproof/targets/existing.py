"""The target for an externally managed cluster, reached through a kube context that the user specifies."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import cached_property

from rackproof.errors import Mistake, Unsupported
from rackproof.kube.api import Api, ForbiddenError, UnauthorizedError
from rackproof.kube.contexts import open_context
from rackproof.kube.objects import SCENARIO_LABEL
from rackproof.kube.rate_limit import RateLimiter
from rackproof.kube.resources import LEASE
from rackproof.requirements import ClusterOperation, Requirements
from rackproof.targets.base import Cluster, Target
from rackproof.targets.profile import SCHEDULER, Profile
from rackproof.targets.real.candidates import ALLOW_KEY_BY_OPERATION, Inventory
from rackproof.targets.real.cluster import RealCluster, RealConnection
from rackproof.targets.real.cluster_info import (
    INDICATOR_RESOURCES,
    REQUIRED_API_VERSIONS,
    UNKNOWN,
    ClusterInfo,
    discover_cluster,
)
from rackproof.targets.real.kueue_integrations import check_framework
from rackproof.targets.real.limits import reject_lab_only_requirements
from rackproof.targets.real.matching import NodeMatcher
from rackproof.targets.real.node_leasing import index_node_leases, select_nodes
from rackproof.targets.real.permissions import Permission, find_missing_permissions, format_permissions, get_user_name
from rackproof.targets.real.sweep import sweep_cluster

FIRST_REQUEST_TIMEOUT_SECONDS = 10


class ExistingTarget(Target):
    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        if not profile.context:
            raise Mistake(
                f'The profile "{profile.name}" needs a kube context, and the current one is never assumed. '
                "Name it: -D context=NAME"
            )
        self._context, self.max_concurrent_scenarios = profile.context, profile.scenarios_at_once
        self._rate_limiter = RateLimiter(profile.calls_per_second)

    def describe_destination(self) -> str:
        with self._open_temporary_client() as api:
            return f'the context "{self._context}", at {api.host}, with the profile "{self.profile.name}".'

    def resolve_profile(self) -> Profile:
        if self.profile.is_scheduler_stated:
            return self.profile
        return self.profile.model_copy(update={SCHEDULER: self._cluster_info.detect_scheduler()})

    def get_version(self, component: str) -> str:
        return self._cluster_info.versions.get(component, UNKNOWN)

    def has_version(self, component: str, specifiers: str) -> bool:
        if self._find_version(component) == UNKNOWN:
            return not specifiers and component in self._cluster_info.versions
        return super().has_version(component, specifiers)

    def describe_environment(self, requirements: Requirements) -> dict[str, str]:
        versions = self._cluster_info.versions
        used_versions = {name: versions[name] for name in versions if name in {"kubernetes", *requirements.components}}
        name = self.resolve_profile().scheduler
        scheduler = {} if name == "kueue" else {SCHEDULER: name, f"{name} configuration": "the cluster's own"}
        return {"context": self._context, **used_versions, **scheduler, "emulated": "nothing"}

    def check_requirements(self, requirements: Requirements) -> None:
        reject_lab_only_requirements(requirements, "an existing cluster")
        self._check_components(requirements)
        for operation, allow_key in ALLOW_KEY_BY_OPERATION.items():
            if operation in requirements.operations and allow_key not in self.profile.allow:
                raise Unsupported(f'It {operation}, and the profile names no nodes under "allow: {allow_key}".')
        if missing := [
            permission for permission in self._missing_permissions if permission.is_needed_for(requirements)
        ]:
            raise Unsupported(
                f"This user may not: {format_permissions(missing)}. clusters/parts/ has the roles that suffice."
            )
        if requirements.device_classes:
            self._inventory.devices.check_requirements(requirements, self.profile.gpu)
        # Nodes leased by another run may be temporarily modified, so leave this check to the scenario.
        if requirements.nodes and not self._is_in_use:
            select_nodes(
                NodeMatcher(requirements.nodes, self.profile, False, requirements.device_classes),
                self._inventory.list_candidates(requirements),
                requirements,
                self._cluster_info,
            )

    def run_diagnostics(self, requirements: Requirements) -> Iterator[tuple[str, str, bool]]:
        cluster_info = self._cluster_info
        with self._open_temporary_client() as api:
            yield "user", get_user_name(api), True
        for name in ("kubernetes", *INDICATOR_RESOURCES):
            status_texts = {UNKNOWN: f"installed; say which release with -D {name}=", None: "not installed"}
            release = cluster_info.versions.get(name)
            api_note = ", serving only v1beta1" if name == "kueue" and cluster_info.has_old_kueue_api else ""
            yield name, status_texts.get(release, release or "") + api_note, True
        yield SCHEDULER, (scheduler := self.resolve_profile().scheduler), True
        needed = Requirements(set(requirements.components), operations=self._allowed_operations)
        if scheduler != "kueue":
            needed.components = needed.components - {"kueue"} | {scheduler}
            needed.operations.add(ClusterOperation.USE_POD_GROUPS)
        missing = [permission for permission in self._missing_permissions if permission.is_needed_for(needed)]
        yield "permissions", f"missing: {format_permissions(missing)}" if missing else "none is missing", not missing
        if optional := [permission for permission in self._missing_permissions if permission.is_optional]:
            yield "optional", f"missing: {format_permissions(optional)}", True
        if not any(permission.verb == "list" for permission in missing):
            candidates = self._inventory.list_candidates(Requirements(operations={ClusterOperation.USE_TOPOLOGY}))
            yield "nodes", str(candidates), True
            for level, label in self.profile.levels.items():
                yield (
                    f"{level}s",
                    f"{sum(label in candidate.labels for candidate in candidates.free)} of those have {label}",
                    True,
                )
            gpu_count = sum(candidate.available.get(self.profile.gpu, 0) for candidate in candidates.free)
            yield "GPUs", f"{gpu_count} of {self.profile.gpu} on those", True
            if self._is_in_use:
                yield "leases", "another run leases nodes. If it has terminated: rackproof sweep", True

    def sweep_orphans(self, report: Callable[[str], None], remove: bool) -> None:
        with self._open_temporary_client() as api:
            sweep_cluster(api, self.profile, self._cluster_info, report, remove)

    def install_programs(self, all_requirements: Sequence[Requirements]) -> list[str | None]:
        return [None] * len(all_requirements)

    def open_cluster(self, requirements: Requirements) -> Cluster:
        cluster_info, context = self._cluster_info, shlex.quote(self._context)
        instructions = (
            f"# Give kubectl --context {context}. `rackproof sweep`, with the same -D options, removes these."
        )
        return RealCluster(
            lambda: RealConnection(self._create_client(), self.profile, cluster_info, adjustable=False), instructions
        )

    def _check_components(self, requirements: Requirements) -> None:
        cluster_info = self._cluster_info
        if missing_components := requirements.components - cluster_info.versions.keys():
            resource_name = INDICATOR_RESOURCES[component := min(missing_components)]
            api_note = f" in {version}" if (version := REQUIRED_API_VERSIONS.get(resource_name)) else ""
            raise Unsupported(f"It needs {component}, and this cluster serves no {resource_name}{api_note}.")
        if cluster_info.kueue_configuration is not None:
            for work_kind in sorted(requirements.work_kinds):
                check_framework(work_kind, cluster_info.kueue_configuration)
        if ClusterOperation.USE_TOPOLOGY in requirements.operations and not cluster_info.get_kueue_resource(
            "topologies"
        ):
            raise Unsupported(f"It {ClusterOperation.USE_TOPOLOGY}, and this Kueue has no topologies.")
        for component, specifiers in requirements.versions:
            if specifiers and self._find_version(component) == UNKNOWN:
                raise Unsupported(
                    f"It needs {component} {specifiers}, and this cluster does not report its release. "
                    f"Specify it with -D {component}=."
                )
        super().check_requirements(requirements)

    @property
    def _allowed_operations(self) -> set[ClusterOperation]:
        return {operation for operation, allow_key in ALLOW_KEY_BY_OPERATION.items() if allow_key in self.profile.allow}

    @cached_property
    def _cluster_info(self) -> ClusterInfo:
        with self._open_temporary_client() as api:
            api.retry_seconds = min(api.retry_seconds, FIRST_REQUEST_TIMEOUT_SECONDS)
            try:
                api.request_json("GET", "/apis")
            except (UnauthorizedError, ForbiddenError) as error:
                if "impersonat" in error.detail:
                    raise Mistake(f'The context "{self._context}" cannot impersonate: {error.detail}') from None
                login_hint = "Run `oc login`" if self.profile.target == "openshift" else "Log in"
                raise Mistake(f'The context "{self._context}" has no valid credentials. {login_hint} again.') from None
            api.retry_seconds = self.profile.patience
            return discover_cluster(api, self.profile)

    @cached_property
    def _missing_permissions(self) -> list[Permission]:
        with self._open_temporary_client() as api:
            return find_missing_permissions(api, self.profile, self._cluster_info)

    @cached_property
    def _inventory(self) -> Inventory:
        with self._open_temporary_client() as api:
            return Inventory(api, self.profile, self._cluster_info)

    @cached_property
    def _is_in_use(self) -> bool:
        with self._open_temporary_client() as api:
            return bool(index_node_leases(api.items(LEASE, self.profile.lease_namespace, labelSelector=SCENARIO_LABEL)))

    def _open_temporary_client(self) -> closing[Api]:
        """Open a short-lived client, because workers are forked from this process."""
        return closing(self._create_client())

    def _create_client(self) -> Api:
        return open_context(self._context, self._rate_limiter, self.profile.patience)
