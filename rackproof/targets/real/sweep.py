"""Find the dead scenarios on a cluster, and delete their orphaned resources."""

from collections.abc import Callable
from contextlib import closing

from rackproof.errors import InfrastructureError
from rackproof.formatting import format_count
from rackproof.kube.api import Api, map_concurrently
from rackproof.kube.journal import Journal
from rackproof.kube.objects import RUN_LABEL, SCENARIO_LABEL, get_labels
from rackproof.kube.resources import LEASE
from rackproof.targets.profile import Profile
from rackproof.targets.real.cleanup import ScenarioResources, is_labeled_by_rackproof
from rackproof.targets.real.cluster_info import ClusterInfo
from rackproof.targets.real.leases import LivenessChecker, get_scenario_id


def sweep_cluster(
    api: Api, profile: Profile, cluster_info: ClusterInfo, report: Callable[[str], None], remove: bool
) -> None:
    leases = api.items(LEASE, profile.lease_namespace, labelSelector=SCENARIO_LABEL)
    run_by_scenario = {
        get_scenario_id(lease): get_labels(lease).get(RUN_LABEL, "")
        for lease in filter(is_labeled_by_rackproof, leases)
    }
    alive = _find_live_scenarios(api, profile, set(run_by_scenario), report)
    # A live run cleans up after its own dead workers, and may be keeping a scenario for debugging.
    live_runs = {run_by_scenario[scenario] for scenario in alive}
    for run in sorted(live_runs):
        report(f"Skipped: the run {run} is still alive.")
    orphaned = {
        scenario: ScenarioResources(api, profile, cluster_info, scenario)
        for scenario in sorted(run_by_scenario)
        if run_by_scenario[scenario] not in live_runs
    }
    for scenario, resources in orphaned.items():
        report(
            "\n  ".join(
                [f"The scenario {scenario} of the run {run_by_scenario[scenario]} has left its Lease, and:", *resources]
            )
        )
    if not orphaned:
        report("Nothing is left of any dead run.")
    elif remove:
        if failures := list(filter(None, map_concurrently(_try_remove, orphaned.values()))):
            raise InfrastructureError("\n".join(failures))
        report(f"Removed what {format_count(len(orphaned), 'scenario')} left.")


def _find_live_scenarios(api: Api, profile: Profile, scenarios: set[str], report: Callable[[str], None]) -> set[str]:
    liveness, alive, undetermined = LivenessChecker(), set(), set(scenarios)
    with closing(Journal(api, profile.patience)) as journal:
        journal.start_watch(LEASE, profile.lease_namespace, SCENARIO_LABEL)
        journal.wait_for_sync(LEASE)
        # Lease expiry produces no watch event, so poll every second.
        journal.timeout_seconds = 1

        def resolve_liveness() -> bool:
            for scenario in sorted(undetermined):
                if (is_alive := liveness.is_alive(scenario, journal.list_objects(LEASE))) is not None:
                    undetermined.remove(scenario)
                    if is_alive:
                        alive.add(scenario)
            return not undetermined

        if not resolve_liveness():
            report(
                f"Waiting for a Lease renewal from {format_count(len(undetermined), 'scenario')} of another machine."
            )
        while not journal.try_wait_until(resolve_liveness):
            pass
    return alive


def _try_remove(resources: ScenarioResources) -> str | None:
    try:
        resources.remove_all()
    except InfrastructureError as error:
        return str(error)
    return None
