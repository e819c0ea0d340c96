"""Runs on an existing cluster: a dedicated lab behind a proxy, as a user with only the bundled RBAC roles."""

import json
import os
import signal
import subprocess
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import pytest
import yaml
from foreign_cluster import PROFILE, start_foreign_cluster
from harness import BIN_DIRECTORY, create_project, run_behave, run_feature, run_rackproof, write_file
from kind_stubs import install_stubs
from unreliable_proxy import FAULTS, WATCH_FAULTS

from rackproof.errors import InfrastructureError
from rackproof.kube.api import Api
from rackproof.kube.journal import Journal
from rackproof.kube.objects import SCENARIO_LABEL, get_labels, get_name, is_deleting
from rackproof.kube.resources import CONFIG_MAP, LEASE, NAMESPACE, NODE, POD
from rackproof.requirements import Requirements
from rackproof.schedulers.kueue.api import COHORT, FLAVOR
from rackproof.targets.profile import load_profile
from rackproof.targets.real.candidates import CONTROL_PLANE_ROLES, Inventory
from rackproof.targets.real.leases import LEASED_NODE_ANNOTATION, get_lock_path, get_node_lease_name
from rackproof.targets.real.node_changes import modify_node, restore_node

pytestmark = pytest.mark.extra

SPARE_SELECTOR = "{pool: spare}"
ALLOW_SPARE_NODE_CHANGES = (
    f"allow: {{cordon: {SPARE_SELECTOR}, taint: {SPARE_SELECTOR}, "
    f"relabel: {SPARE_SELECTOR}, remove: {SPARE_SELECTOR}}}\n"
)

RANKS_SCENARIO = """
  Scenario: ranks
    Given 2 blocks of 2 racks of 2 nodes, each with 1 GPU
    And a topology-aware queue "q" with a quota of 8 GPUs
    When the job "bert" is submitted to "q" with 4 pods of 1 GPU each, required in one block
    Then "bert" runs with these ranks:
      | rank | node   |
      | 0    | node-1 |
      | 1    | node-2 |
      | 2    | node-3 |
      | 3    | node-4 |
    When the job "wide" is submitted to "q" with 3 pods of 1 GPU each, required in one rack
    Then "wide" waits because there is no room for it
    When "bert" finishes
    Then "bert" has finished
"""
HARDWARE_SCENARIO = """
  Scenario: hardware
    Given these nodes:
      | node | has    | labels     |
      | a    | 4 GPUs | model=a100 |
      | h    | 4 GPUs | model=h100 |
    And these flavors:
      | flavor | node labels |
      | a100   | model=a100  |
      | h100   | model=h100  |
    And a queue "q" with these quotas:
      | flavor | quota  |
      | h100   | 4 GPUs |
    When the job "bert" is submitted to "q" with 2 pods of 2 GPUs each
    Then "bert" runs only on nodes labeled "model=h100"
    And "bert" runs on the node "h"
"""
NODE_CHANGES_SCENARIO = """
  Scenario: changes
    Given these nodes:
      | node | has    |
      | a    | 4 GPUs |
      | b    | 4 GPUs |
    And a queue "q" with a quota of 8 GPUs
    When the node "a" is cordoned
    And the node "a" is labeled "state=bad"
    And the node "a" is tainted "bad=yes:NoSchedule"
    And the job "bert" is submitted to "q" with 2 pods of 1 GPU each
    Then "bert" runs on the node "b"
    When the node "a" is lost
    And the node "b" is cordoned
"""
UNSUPPORTED_SCENARIOS = """
  Scenario: only the control plane and their nodes are so large
    Given these nodes:
      | node | has     |
      | a    | 16 GPUs |
    And a topology-aware queue "q" with a quota of 8 GPUs

  Scenario: no such racks
    Given 1 block of 1 rack of 3 nodes, each with 1 GPU

  Scenario: settings
    Given Kueue has the feature "TASBalancedPlacement" turned on

  Scenario: restart
    When Kueue restarts

  Scenario: ray
    Given a queue "q" with a quota of 8 GPUs
    When the ray cluster "r" is submitted to "q" with:
      | setting        | value |
      | pods           | 1     |
      | each pod needs | 1 GPU |
"""
BLOCKING_STEPS = """
import pathlib, signal
from behave import step

@step("it stalls")
def stalls(context):
    pathlib.Path("stalled").write_text("yes")
    signal.pause()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with start_foreign_cluster(tmp_path_factory.mktemp("foreign")) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def left_as_it_was_found(cluster):
    initial_state = cluster.capture_state()
    yield
    assert cluster.capture_state() == initial_state


def build_cluster_options(directory, extra_settings=""):
    return "-D", f"cluster={write_file(directory / 'theirs.yaml', PROFILE + extra_settings)}", "-D", "context=theirs"


def run_on_cluster(cluster, directory, scenarios, proxy, *arguments, profile="", steps="", **user_options):
    env = cluster.build_environment(directory, proxy, **user_options)
    return run_feature(
        directory,
        f"Feature: f\n{scenarios}",
        *build_cluster_options(directory, profile),
        *arguments,
        steps=steps,
        env=env,
    )


@contextmanager
def start_blocked_run(directory, env, arguments):
    """Yield a run that blocks after changing nodes and starting a job. Kill its process group on exit."""
    feature_file = create_project(directory, f"Feature: f\n{NODE_CHANGES_SCENARIO}    And it stalls\n", BLOCKING_STEPS)
    os.mkfifo(directory / "stalled")
    reader = subprocess.Popen(["cat", directory / "stalled"], stdout=subprocess.PIPE)
    with (directory / "log").open("w") as log:
        run = subprocess.Popen(
            [BIN_DIRECTORY / "behave", feature_file, *arguments],
            cwd=directory,
            env={**os.environ, **env},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        with suppress(subprocess.TimeoutExpired):
            reader.wait(120)
        assert reader.returncode == 0, (directory / "log").read_text()
        yield run
    finally:
        reader.kill()
        os.killpg(run.pid, signal.SIGKILL)
        run.wait()


def test_outcomes_are_correct_under_network_faults(cluster, tmp_path):
    failing_scenario = HARDWARE_SCENARIO.replace("hardware", "false").replace('the node "h"', 'the node "a"')
    scenarios = RANKS_SCENARIO + HARDWARE_SCENARIO + failing_scenario + NODE_CHANGES_SCENARIO + UNSUPPORTED_SCENARIOS
    with cluster.start_proxy(fault_period=12) as proxy:
        run = run_on_cluster(cluster, tmp_path, scenarios, proxy, user="least", plugin=True)
    executed_outcomes = {name: outcome for name, outcome in run.outcomes.items() if outcome != "unsupported"}
    assert executed_outcomes == {"ranks": "passed", "hardware": "passed", "false": "failed"}, run.output
    assert f'Running on the context "theirs", at {proxy.url}' in run.output
    assert proxy.faults.keys() == {*FAULTS, *WATCH_FAULTS}
    assert 'names no nodes under "allow: cordon"' in run.get_message("changes")
    assert "3 nodes in 1 rack in 1 block" in run.get_message("no such racks")
    assert "how kueue is set up" in run.get_message("settings")
    assert "other people rely on it" in run.get_message("restart")
    assert "serves no rayclusters.ray.io" in run.get_message("ray")
    too_large_message = run.get_message("only the control plane and their nodes are so large")
    for expected_text in ("the control plane (2)", "runs other work (1)", 'topology-aware flavor "theirs"'):
        assert expected_text in too_large_message


def test_bundled_roles_suffice_for_cohorts_and_local_queue_removal(cluster, tmp_path):
    scenario = """
  Scenario: cohorts
    Given a queue "q" with a quota of 1 GPU
    And these cohorts:
      | cohort | queues |
      | all    | q      |
    And the queue "q" has no local queue
"""
    with cluster.start_proxy() as proxy:
        run = run_on_cluster(cluster, tmp_path, scenario, proxy, user="least")
        doctor = run_rackproof(
            "doctor",
            *build_cluster_options(tmp_path),
            cwd=tmp_path,
            env=cluster.build_environment(tmp_path, proxy, "least"),
        )
    assert run.outcomes == {"cohorts": "passed"}, run.output
    assert "none is missing" in doctor.stdout and "missing:" not in doctor.stdout


def test_drain_evicts_only_own_pods_and_bundled_roles_suffice(cluster, tmp_path):
    scenario = """
  Scenario: maintenance
    Given these nodes:
      | node | has    |
      | a    | 4 GPUs |
      | b    | 4 GPUs |
    And a queue "q" with a quota of 0 GPUs
    And these cohorts:
      | cohort | queues |
      | all    | q      |
    And the cohort "all" has a quota of 8 GPUs
    And the deployment "chat" is running in "q" with:
      | setting        | value  |
      | each pod needs | 3 GPUs |
    When "chat" is scaled to 2 pods
    And the flavor "q" is force-deleted and re-created
    And a disruption budget "both" keeps 2 pods of "chat" running
    And the node "a" is drained
    Then "chat" holds up the drain
    When the disruption budget "both" is removed
    And the node "a" is uncordoned
    Then all evicted work runs again
"""
    api, containers = cluster.api, [{"name": "main", "image": "theirs"}]
    tenant_pods = [
        api.create(POD, {"metadata": {"name": name}, "spec": {"nodeName": name, "containers": containers}}, "theirs")
        for name in map(get_name, api.items(NODE, labelSelector="pool=spare"))
    ]
    try:
        with cluster.start_proxy() as proxy:
            run = run_on_cluster(cluster, tmp_path, scenario, proxy, profile=ALLOW_SPARE_NODE_CHANGES)
        assert run.outcomes == {"maintenance": "passed"}, run.output
        eviction_paths = {path for _, _, path in proxy.calls if "/eviction" in path}
        assert len(eviction_paths) == 1 and "/namespaces/rackproof-" in eviction_paths.pop()
        assert not any(is_deleting(api.get(POD, get_name(pod), "theirs")) for pod in tenant_pods)
    finally:
        for pod in tenant_pods:
            api.delete(POD, get_name(pod), "theirs", gracePeriodSeconds="0")


def test_sweep_removes_filler_namespace_of_released_version(cluster, tmp_path):
    api, labels = cluster.api, {SCENARIO_LABEL: "released"}
    api.create(LEASE, {"metadata": {"name": "rackproof-released", "labels": labels}}, "default")
    api.create(NAMESPACE, {"metadata": {"name": "rackproof-released-ballast", "labels": labels}})
    env = {"KUBECONFIG": str(cluster.admin_kubeconfig), "RACKPROOF_CACHE": str(tmp_path)}
    write_file(tmp_path / "scenarios" / get_lock_path("released").name, "")
    completed = run_rackproof("sweep", "-Dcluster=existing", "-Dcontext=rackproof-lab", env=env)
    assert (completed.returncode, api.items(NAMESPACE, labelSelector=SCENARIO_LABEL)) == (0, []), completed.stderr


def test_sweep_skips_live_run_and_cleans_up_killed_run(cluster, tmp_path):
    with cluster.start_proxy() as proxy:
        env, arguments = (
            cluster.build_environment(tmp_path, proxy),
            build_cluster_options(tmp_path, ALLOW_SPARE_NODE_CHANGES),
        )
        with start_blocked_run(tmp_path, env, arguments):
            sweep_while_alive = run_rackproof("sweep", *arguments, env=env)
            nodes = cluster.api.items(NODE, labelSelector="pool=spare")
        assert "is still alive" in sweep_while_alive.stdout and "Removed" not in sweep_while_alive.stdout
        assert len(nodes) == 3 and sum(bool(node["spec"].get("unschedulable")) for node in nodes) == 1
        sweep_after_kill = run_rackproof("sweep", *arguments, env=env)
    assert sweep_after_kill.returncode == 0, sweep_after_kill.stderr
    for expected_text in ("Namespace rackproof-", "ClusterQueue", "cordon", "label state", "it was removed"):
        assert expected_text in sweep_after_kill.stdout.partition("Removed what 1 scenario left")[0]


def test_sweep_preserves_user_copy_of_labeled_object(cluster, tmp_path):
    api, labels = cluster.api, {SCENARIO_LABEL: "dead"}
    api.create(LEASE, {"metadata": {"name": "rackproof-dead", "labels": labels}}, "default")
    api.create(FLAVOR, {"metadata": {"name": "original", "labels": labels}})
    api.create(COHORT, {"metadata": {"name": "original", "labels": labels}})
    copy = api.create(FLAVOR, {"metadata": {"name": "copy", "labels": labels}}, fieldManager="kubectl-create")
    env = {"KUBECONFIG": str(cluster.admin_kubeconfig), "RACKPROOF_CACHE": str(tmp_path)}
    write_file(tmp_path / "scenarios" / get_lock_path("dead").name, "")
    completed = run_rackproof("sweep", "-Dcluster=existing", "-Dcontext=rackproof-lab", env=env)
    remaining = [get_name(item) for kind in (FLAVOR, COHORT) for item in api.items(kind, labelSelector=SCENARIO_LABEL)]
    api.delete_object(FLAVOR, copy)
    cluster.wait_until(FLAVOR, lambda flavors: "copy" not in map(get_name, flavors))
    assert (completed.returncode, remaining) == (0, ["copy"]), completed.stderr


def test_delete_object_preserves_successor_with_same_name(cluster):
    api, body = cluster.api, {"metadata": {"name": "reused"}}
    predecessor = api.create(CONFIG_MAP, body, "default")
    api.delete_object(CONFIG_MAP, predecessor)
    successor = api.create(CONFIG_MAP, body, "default")
    api.delete_object(CONFIG_MAP, predecessor)
    assert api.get(CONFIG_MAP, "reused", "default") == successor


def test_restore_node_applies_undo_record_once(cluster):
    api, node = cluster.api, "idle"
    lease = get_node_lease_name(node)
    api.create(LEASE, {"metadata": {"name": lease, "annotations": {LEASED_NODE_ANNOTATION: node}}}, "default")
    try:
        modify_node(api, "default", node, {"label state": "ours"})
        restore_node(api, api.get(LEASE, lease, "default"))
        assert "state" not in get_labels(api.get(NODE, node))
        api.patch(NODE, node, {"metadata": {"labels": {"state": "theirs"}}})
        restore_node(api, api.get(LEASE, lease, "default"))
        assert get_labels(api.get(NODE, node)).get("state") == "theirs"
    finally:
        api.patch(NODE, node, {"metadata": {"labels": {"state": None}}})
        api.delete(LEASE, lease, "default")


@pytest.mark.parametrize("role", CONTROL_PLANE_ROLES)
def test_untainted_control_plane_node_is_candidate_only_with_toleration(cluster, tmp_path, role):
    node = cluster.api.get(NODE, "idle")
    node["metadata"]["labels"][role] = ""
    api = SimpleNamespace(items=lambda resource, **_: [node] if resource == NODE else [])

    def get_exclusion_reasons(extra_settings):
        profile = load_profile(
            str(write_file(tmp_path / "ours.yaml", f"target: existing\n{extra_settings}")), tmp_path, {}
        )
        return (
            Inventory(api, profile, SimpleNamespace(get_kueue_resource=lambda _: None, resources={}))
            .list_candidates(Requirements())
            .exclusion_reasons
        )

    assert get_exclusion_reasons("") == {"idle": "belongs to the control plane"}
    assert get_exclusion_reasons(f"tolerations: [{{key: {role}}}]") == {}


def test_report_merges_runs_on_two_contexts(cluster, tmp_path):
    feature = "Feature: f\n  Scenario: restart\n    When Kueue restarts\n"
    with cluster.start_proxy() as proxy:
        env = cluster.build_environment(tmp_path, proxy)
        config = yaml.safe_load((tmp_path / env["KUBECONFIG"]).read_text())
        [base_context] = [context for context in config["contexts"] if context["name"] == "theirs"]
        config["contexts"] += [{**base_context, "name": name} for name in ("prod", "staging")]
        env["KUBECONFIG"] = str(write_file(tmp_path / "both", json.dumps(config)))
        for name in ("prod", "staging"):
            run_feature(tmp_path / name, feature, "-Dcluster=existing", f"-Dcontext={name}", env=env)
    results_directories = [f"{name}/reports/allure-results" for name in ("prod", "staging")]
    completed = run_rackproof("report", "--no-allure", *results_directories, f"-Dreports={tmp_path}", cwd=tmp_path)
    assert completed.returncode == 0, completed.stderr
    assert "2 scenarios: 2 unsupported" in (tmp_path / "summary.md").read_text()
    assert "<th>kube context</th><th>prod</th><th>staging</th>" in (tmp_path / "index.html").read_text()


def test_no_request_is_sent_without_explicit_context(cluster, tmp_path):
    with cluster.start_proxy() as proxy:
        env = cluster.build_environment(tmp_path, proxy)
        without_context = run_feature(tmp_path, f"Feature: f\n{HARDWARE_SCENARIO}", "-D", "cluster=existing", env=env)
        unknown_context = run_rackproof("sweep", "-D", "cluster=openshift", "-D", "context=their", env=env)
        without_profile = run_rackproof("sweep", "-D", "context=theirs", env=env)
    assert without_context.exit_code and "the current one is never assumed" in without_context.output
    assert unknown_context.returncode and 'Did you mean "theirs"' in unknown_context.stderr
    assert without_profile.returncode and "add -D cluster=existing" in without_profile.stderr
    assert proxy.calls == []


def test_doctor_reports_missing_permissions_and_is_read_only(cluster, tmp_path):
    feature_file = create_project(tmp_path, f"Feature: f\n{RANKS_SCENARIO}{NODE_CHANGES_SCENARIO}")
    with cluster.start_proxy() as proxy:
        least_privileged, unprivileged = (
            run_rackproof(
                "doctor",
                feature_file,
                *build_cluster_options(tmp_path, ALLOW_SPARE_NODE_CHANGES),
                env=cluster.build_environment(tmp_path, proxy, user),
            )
            for user in ("least", "nobody")
        )
    assert "missing: patch, create, delete nodes\n" in least_privileged.stdout, (
        least_privileged.stdout + least_privileged.stderr
    )
    assert (
        "1 of 2 scenarios can run." in least_privileged.stdout
        and "system:serviceaccount:default:least" in least_privileged.stdout
    )
    assert unprivileged.returncode == 1 and "0 of 2 scenarios can run." in unprivileged.stdout
    assert all(method == "GET" or "/selfsubject" in path for _, method, path in proxy.calls)


@contextmanager
def open_admin_client(cluster, proxy, directory):
    config = json.loads(cluster.admin_kubeconfig.read_text())
    config["clusters"][0]["cluster"] = {"server": proxy.url}
    with closing(Api(write_file(directory / "admin", json.dumps(config)), retry_seconds=60)) as api:
        yield api


def test_create_is_idempotent_when_response_is_lost(cluster, tmp_path):
    with cluster.start_proxy() as proxy, open_admin_client(cluster, proxy, tmp_path) as api:
        proxy.forced_faults = ["drop the answer", "429"]
        created = api.create(CONFIG_MAP, {"metadata": {"generateName": "once-", "labels": {"test": "once"}}}, "default")
        assert list(map(get_name, api.items(CONFIG_MAP, "default", labelSelector="test=once"))) == [get_name(created)]
        proxy.forced_faults = ["503"]
        with pytest.raises(InfrastructureError, match="already exists"):
            api.create(CONFIG_MAP, {"metadata": {"name": get_name(created), "labels": {"test": "other"}}}, "default")


def test_journal_recovers_from_expired_watch_and_reports_gap(cluster, tmp_path):
    with (
        cluster.start_proxy() as proxy,
        open_admin_client(cluster, proxy, tmp_path) as api,
        closing(Journal(api, timeout_seconds=60)) as journal,
    ):
        proxy.forced_faults = [None, "cut the watch", "expire the watch"]
        journal.start_watch(CONFIG_MAP, "default", "test=gap")
        cluster.api.create(CONFIG_MAP, {"metadata": {"name": "gap", "labels": {"test": "gap"}}}, "default")
        assert journal.try_wait_until(lambda: journal.find_object(CONFIG_MAP, "gap"))
        with pytest.raises(InfrastructureError, match="has a gap"):
            journal.require_complete_history(CONFIG_MAP)


def test_tas_feature_passes_on_existing_cluster(cluster, tmp_path):
    """Run only the key scenarios. They run serially on the same 8 nodes, so the whole file would take minutes."""
    name_filters = ["--name=Ranks keep their order", "--name=urgent job", "--name=do not add up", "--name=A spare node"]
    allow_settings = "allow: {remove: {pool: racks}}\n"
    with cluster.start_proxy() as proxy:
        env = cluster.build_environment(tmp_path, proxy)
        run = run_behave(
            tmp_path / "reports",
            "features/tas.feature",
            *name_filters,
            *build_cluster_options(tmp_path, allow_settings),
            env=env,
        )
    assert sorted(run.outcomes.values()) == ["passed", "passed", "passed", "unsupported"], run.output


def test_scenarios_pass_when_kueue_serves_only_v1beta1(cluster, tmp_path):
    cohort_scenario = """
  Scenario: cohort
    Given these nodes:
      | node | has    |
      | a    | 2 GPUs |
    And these queues form a cohort:
      | queue | quota |
      | one   | 1 GPU |
      | two   | 1 GPU |
    When the job "bert" is submitted to "one" with 2 pods of 1 GPU each
    Then "bert" runs
"""
    with cluster.start_proxy(old_kueue=True) as proxy:
        unknown_version_run = run_on_cluster(cluster, tmp_path, RANKS_SCENARIO, proxy)
        assert "with no regard to node affinity" in unknown_version_run.get_message("ranks")
        run = run_on_cluster(
            cluster, tmp_path, RANKS_SCENARIO + cohort_scenario, proxy, "-D", "kueue=0.14.5", user="least"
        )
    assert run.outcomes == {"ranks": "passed", "cohort": "passed"}, run.output
    assert not [path for _, _, path in proxy.calls if "v1beta2" in path]


def test_concurrent_runs_serialize_on_shared_nodes_and_obey_rate_limit(cluster, tmp_path):
    """Each scenario requests all GPUs of both A100 nodes, so two cannot pass concurrently."""
    scenario = """
  Scenario: all of it
    Given these nodes:
      | node | has    | labels     |
      | a    | 4 GPUs | model=a100 |
      | b    | 4 GPUs | model=a100 |
    And a queue "q" with a quota of 8 GPUs
    When the job "bert" is submitted to "q" with 2 pods of 4 GPUs each
    Then "bert" runs
"""
    feature_file = create_project(tmp_path, f"Feature: f\n{scenario}{scenario.replace('all of it', 'again')}")
    profile = write_file(tmp_path / "slow.yaml", PROFILE.replace("calls_per_second: 300", "calls_per_second: 20"))
    with cluster.start_proxy() as first_proxy, cluster.start_proxy() as second_proxy:
        runs = [
            subprocess.Popen(
                [
                    BIN_DIRECTORY / "behave",
                    feature_file,
                    f"-Dcluster={profile}",
                    "-Dcontext=theirs",
                    "-Dunsupported=fail",
                    "-Dreports=.",
                ],
                cwd=(directory := tmp_path / name),
                env={**os.environ, **cluster.build_environment(directory, proxy)},
                stdout=subprocess.PIPE,
                text=True,
            )
            for name, proxy in (("one", first_proxy), ("other", second_proxy))
        ]
        outputs = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], outputs
    request_times = [timestamp for timestamp, _, _ in first_proxy.calls]
    assert len(request_times) > 200 and request_times[-1] - request_times[0] >= len(request_times) / 20 - 1.5


def test_sweep_checks_liveness_from_other_host_and_reports_blocked_deletion(cluster, tmp_path):
    with cluster.start_proxy() as proxy:
        env = cluster.build_environment(tmp_path, proxy)
        profile = write_file(
            tmp_path / "brief.yaml", PROFILE.replace("patience: 30", "patience: 12") + ALLOW_SPARE_NODE_CHANGES
        )
        arguments, other_host_env = (
            (f"-Dcluster={profile}", "-Dcontext=theirs"),
            {**env, "RACKPROOF_CACHE": str(tmp_path)},
        )
        with start_blocked_run(tmp_path, env, arguments):
            assert "is still alive" in run_rackproof("sweep", *arguments, env=other_host_env).stdout
        leaked_objects = cluster.capture_state()
        dry_run = run_rackproof("sweep", "--dry-run", *arguments, env=other_host_env)
        assert "Waiting for a Lease renewal" in dry_run.stdout and "cordon" in dry_run.stdout
        assert cluster.capture_state().keys() >= {key for key in leaked_objects if key[0] != "Pod"}
        [namespace] = [
            name for kind, _, name in leaked_objects if kind == "Namespace" and name.startswith("rackproof-")
        ]
        finalizer_metadata = {"name": "held", "finalizers": ["example.com/backup"]}
        cluster.api.create(CONFIG_MAP, {"metadata": finalizer_metadata}, namespace)
        blocked_sweep = run_rackproof("sweep", *arguments, env=env)
        cluster.api.patch(CONFIG_MAP, "held", {"metadata": {"finalizers": None}}, namespace)
        assert blocked_sweep.returncode == 1 and "example.com/backup" in blocked_sweep.stderr
        cluster.wait_until(NAMESPACE, lambda namespaces: namespace not in map(get_name, namespaces))
        assert run_rackproof("sweep", *arguments, env=env).returncode == 0


def test_openshift_profile_labels_namespaces_and_omits_run_as_user(cluster, tmp_path):
    steps = """
    from behave import step
    from rackproof.kube.resources import NAMESPACE, POD

    @step("all is as OpenShift wants")
    def assert_openshift_defaults(context):
        stage = context.story.stage
        labels = stage.api.get(NAMESPACE, stage.namespace)["metadata"]["labels"]
        assert labels["kueue.openshift.io/managed"] == "true"
        pods = stage.api.items(POD, stage.namespace)
        assert {"runAsUser" in pod["spec"]["securityContext"] for pod in pods} == {False}
    """
    profile = write_file(tmp_path / "ours.yaml", PROFILE.replace("target: existing", "target: openshift"))
    with cluster.start_proxy() as proxy:
        env, feature = (
            cluster.build_environment(tmp_path, proxy, "least"),
            f"Feature: f\n{HARDWARE_SCENARIO}    And all is as OpenShift wants",
        )
        run = run_feature(tmp_path, feature, f"-Dcluster={profile}", "-Dcontext=theirs", steps=steps, env=env)
        assert run.outcomes == {"hardware": "passed"}, run.output
        write_file(tmp_path / "token", "run-out")
        assert (
            "Run `oc login` again" in run_rackproof("doctor", "-Dcluster=openshift", "-Dcontext=theirs", env=env).stderr
        )


def test_kind_target_adjusts_and_restores_nodes(cluster, tmp_path):
    log, env = tmp_path / "calls", install_stubs(tmp_path, cluster.admin_kubeconfig)
    profile = write_file(tmp_path / "ours.yaml", "target: kind\nnodes: {pool: racks}\npatience: 30")
    reshaped_scenario = RANKS_SCENARIO.replace("2 blocks of 2 racks of 2 nodes", "1 block of 4 racks of 2 nodes")
    feature = f"Feature: f\n{reshaped_scenario}{HARDWARE_SCENARIO}{NODE_CHANGES_SCENARIO}"
    run = run_feature(tmp_path, feature, f"-Dcluster={profile}", "-Dkubernetes=1.32", env=env)
    assert run.outcomes == dict.fromkeys(("ranks", "hardware", "changes"), "passed"), run.output
    (_, create_arguments, config), *kubectl_calls, (_, delete_arguments, _) = map(
        json.loads, log.read_text().splitlines()
    )
    assert "--image=kindest/node:v1.32.8" in create_arguments and delete_arguments[:3] == [
        "delete",
        "cluster",
        create_arguments[2],
    ]
    assert yaml.safe_load(config)["featureGates"] == {"InPlacePodVerticalScaling": True}
    assert any("kueue/releases/download/v0.19.2/manifests.yaml" in (content or "") for _, _, content in kubectl_calls)
    assert not list((tmp_path / "kind").iterdir()) and not (tmp_path / "none").exists()
