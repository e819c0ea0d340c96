"""KAI, Volcano and kube-scheduler on an existing cluster: a second lab, as a user with only the bundled roles."""

from contextlib import closing, contextmanager

import pytest
from foreign_cluster import BLOCK_LABEL, GPU, PROFILE, RACK_LABEL, ForeignCluster
from harness import run_feature, run_rackproof, write_file

from rackproof.errors import Mistake
from rackproof.kube.objects import HOSTNAME_LABEL, get_labels, is_deleting
from rackproof.kube.resources import JOB, LEASE, NAMESPACE, NODE, POD
from rackproof.runner.options import read_options
from rackproof.scenario.lifecycle import open_scenario
from rackproof.scenario.scheduler import get_default_scheduler
from rackproof.schedulers.kai import api as kai
from rackproof.schedulers.kai.scheduler import build_queue_spec
from rackproof.schedulers.registry import SELECTABLE_SCHEDULERS, create_story
from rackproof.schedulers.volcano import scheduler as volcano
from rackproof.schedulers.volcano.hypernodes import HYPERNODE, build_hypernode_specs
from rackproof.targets import create_target
from rackproof.targets.real.cluster_info import ClusterInfo
from rackproof.targets.real.node_provider import PRIORITY_CLASS

SCHEDULER_RESOURCES = {"kai": (kai.QUEUE, kai.TOPOLOGY), "volcano": (volcano.QUEUE, HYPERNODE), "kube-scheduler": ()}
FEATURE = """
    Feature: Existing cluster
      Background:
        Given 1 block of 2 racks of 2 nodes, each with 1 GPU
        And a topology-aware queue "q" with a quota of 16 GPUs

      Scenario: true
        Given the pod "a" is running with 1 GPU on the node "node-1"
        When the job "bert" is submitted to "q" with 2 pods of 1 GPU each, required in one rack
        Then "bert" runs in the rack "rack-2"
        When the job "wide" is submitted to "q" with 2 pods of 1 GPU each, required in one rack
        Then "wide" waits because there is no room for it
        When "bert" finishes
        Then "wide" runs in the rack "rack-2"

      Scenario: false
        When the job "bert" is submitted to "q" with 2 pods of 1 GPU each, required in one rack
        Then "bert" waits because there is no room for it

      Scenario: preemption
        Given urgent work may evict less urgent work in "q"
"""
RECLAIM_FEATURE = """
    Feature: Reclaim
      Scenario: tenant
        Given these nodes:
          | node | has     |
          | a    | 16 GPUs |
        And a queue "q" with a quota of 16 GPUs
        And the tenant's pod starts on the leased node
        When the job "bert" is submitted to "q" with 1 pod of 16 GPUs each
        Then "bert" waits because there is no room for it
"""
TENANT_STEPS = """
    import os
    from contextlib import closing
    from pathlib import Path

    from rackproof.kube.api import Api
    from rackproof.kube.journal import Journal
    from rackproof.kube.resources import POD
    from rackproof.phrases import given

    @given("the tenant's pod starts on the leased node")
    def start_tenant_pod(story):
        assert story.stage
        api = Api(Path(os.environ["TENANT_KUBECONFIG"]))
        api.patch(POD, "theirs", {"spec": {"schedulingGates": None}}, "theirs")
        with closing(Journal(api, 60)) as journal:
            journal.start_watch(POD, "theirs")
            journal.wait_until("the pod", lambda: journal.find_object(POD, "theirs")["status"]["phase"] == "Running")
"""


class GangCluster(ForeignCluster):
    """Has no Kueue. With Volcano, it has its own HyperNodes."""

    def __init__(self, directory, kubeconfig, scheduler):
        self.scheduler = scheduler
        self.tracked_resources = (
            *(NODE, NAMESPACE, POD, JOB, LEASE, PRIORITY_CLASS),
            *(SELECTABLE_SCHEDULERS[scheduler].pod_group_resource, *SCHEDULER_RESOURCES[scheduler]),
        )
        super().__init__(directory, kubeconfig)
        self.add_user("gangs", "rbac.yaml", "rbac-pod-groups.yaml")

    def _add_tenant_job(self):
        self.api.create(NAMESPACE, {"metadata": {"name": "theirs"}})
        if self.scheduler == "volcano":
            nodes = [node for node in self.api.items(NODE) if RACK_LABEL in get_labels(node)]
            for name, spec in build_hypernode_specs(nodes, [BLOCK_LABEL, RACK_LABEL], "theirs").items():
                self.api.create(HYPERNODE, {"metadata": {"name": name}, "spec": spec})

    def add_gated_kai_pod(self):
        """Add a preemptible pod that is over its queue's quota, and that can run only on the node "idle"."""
        metadata, queue_spec = {"name": "theirs"}, build_queue_spec({})
        queue_spec["resources"]["gpu"] |= {"quota": 0, "overQuotaWeight": 0}
        self.api.create(kai.QUEUE, {"metadata": metadata, "spec": queue_spec})
        self.api.create(kai.POD_GROUP, {"metadata": metadata, "spec": {"queue": "theirs", "minMember": 1}}, "theirs")
        spec = {
            "containers": [{"name": "main", "image": "theirs", "resources": {"limits": {GPU: 8}}}],
            "schedulerName": "kai-scheduler",
            "nodeSelector": {HOSTNAME_LABEL: "idle"},
            "schedulingGates": [{"name": "example.com/held"}],
        }
        pod = {"metadata": metadata | {"annotations": {"pod-group-name": "theirs"}}, "spec": spec}
        self.api.create(POD, pod, "theirs")


@contextmanager
def start_gang_cluster(directory, scheduler):
    profile_file = write_file(directory / "strict.yaml", f"enforce_rbac: yes\nscheduler: {scheduler}\n")
    profile = read_options({"cluster": str(profile_file)}, directory).profile
    plan = create_story(profile, directory)
    plan.requirements.dedicated_cluster = True
    get_default_scheduler(plan).require_running()
    with open_scenario(create_target(profile), plan) as story:
        cluster = GangCluster(directory, story.stage.connection.directory.kubeconfig, scheduler)
        with closing(cluster.api):
            yield cluster


@pytest.mark.extra
@pytest.mark.parametrize("scheduler", SCHEDULER_RESOURCES)
def test_detected_scheduler_runs_scenarios_and_leaves_nothing(scheduler, tmp_path):
    options = ("-D", f"cluster={write_file(tmp_path / 'theirs.yaml', PROFILE)}", "-D", "context=theirs")
    with start_gang_cluster(tmp_path, scheduler) as cluster, cluster.start_proxy() as proxy:
        initial_state, env = cluster.capture_state(), cluster.build_environment(tmp_path, proxy, "gangs")
        run = run_feature(tmp_path, FEATURE, *options, env=env)
        assert run.outcomes == {"true": "passed", "false": "failed", "preemption": "unsupported"}, run.output
        assert "pods of other users" in run.get_message("preemption")
        assert f"scheduler={scheduler}" in (run.reports / "allure-results/environment.properties").read_text()
        assert cluster.capture_state() == initial_state
        env = cluster.build_environment(tmp_path, proxy, "least")
        doctor = run_rackproof("doctor", *options, cwd=tmp_path, env=env)
        assert "watch jobs.batch" in doctor.stdout and "podgroups.scheduling." in doctor.stdout


@pytest.mark.extra
def test_pending_job_does_not_reclaim_from_another_user(tmp_path):
    profile_file = write_file(tmp_path / "theirs.yaml", f"{PROFILE}nodes: {{{HOSTNAME_LABEL}: idle}}\n")
    options = ("-D", f"cluster={profile_file}", "-D", "context=theirs")
    with start_gang_cluster(tmp_path, "kai") as cluster, cluster.start_proxy() as proxy:
        cluster.add_gated_kai_pod()
        env = cluster.build_environment(tmp_path, proxy, "gangs") | {"TENANT_KUBECONFIG": str(cluster.admin_kubeconfig)}
        run = run_feature(tmp_path, RECLAIM_FEATURE, *options, steps=TENANT_STEPS, env=env)
        assert [is_deleting(pod) for pod in cluster.api.items(POD, "theirs")] == [False]
        assert run.outcomes == {"tenant": "passed"}, run.output


@pytest.mark.parametrize(
    ("components", "resources", "expected"),
    [
        (["kueue", "kai", "volcano"], [], "kueue"),
        (["volcano"], ["podgroups.scheduling.k8s.io"], "volcano"),
        ([], ["podgroups.scheduling.k8s.io"], "kube-scheduler"),
        ([], [], "kueue"),
    ],
)
def test_scheduler_is_detected(components, resources, expected):
    assert ClusterInfo(dict.fromkeys(resources), dict.fromkeys(components, "1.0.0")).detect_scheduler() == expected


def test_two_schedulers_need_a_choice():
    with pytest.raises(Mistake, match="kai and volcano"):
        ClusterInfo({}, {"kai": "0.19.0", "volcano": "1.14.1"}).detect_scheduler()


@pytest.mark.parametrize(("line", "definitions"), [("scheduler: kueue", {}), ("", {"scheduler": "kueue"})])
def test_stated_scheduler_is_not_detected(line, definitions, tmp_path):
    profile_file = write_file(tmp_path / "theirs.yaml", f"target: existing\ncontext: absent\n{line}")
    profile = read_options({"cluster": str(profile_file), **definitions}, tmp_path).profile
    assert create_target(profile).resolve_profile().scheduler == "kueue"
