"""The work that a manifest of each kind is registered as, without a cluster."""

from contextlib import suppress

import pytest
import yaml
from harness import ROOT, write_file

from rackproof.errors import Mistake, Unsupported
from rackproof.scenario.story import PlanningInterrupt
from rackproof.scenario.work import WORK_ENTITY
from rackproof.schedulers.kueue.ray_services import require_no_readiness_effect
from rackproof.schedulers.registry import create_story
from rackproof.targets.profile import load_profile
from rackproof.twin.manifests import submit_manifest

CRON_JOB = yaml.safe_load((ROOT / "features/twin/scheduled/nightly.yaml").read_text())
RAY_SERVICE_SPEC = {"rayClusterConfig": {"workerGroupSpecs": [{"groupName": "a", "replicas": 2, "numOfHosts": 2}]}}


def build_object(api_version, kind, spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "x"}, "spec": spec}


def register_manifest(directory, manifest, alias=None):
    write_file(directory / "work.yaml", yaml.dump(manifest))
    story = create_story(load_profile("local", directory, {}), directory)
    with suppress(PlanningInterrupt):
        submit_manifest(story, "work.yaml", alias, None)
    [work] = story.cast.get_all(WORK_ENTITY)
    return work


def test_job_of_cron_job_has_only_labels_of_template(tmp_path):
    metadata = CRON_JOB["metadata"] | {"labels": {"kueue.x-k8s.io/queue-name": "other", "a": "b"}}
    work = register_manifest(tmp_path, CRON_JOB | {"metadata": metadata}, alias="second")
    [job] = work.build_manifests()
    assert (work.resource.kind, work.namespace, work.queue) == ("Job", "llm", "training")
    assert job["metadata"] == {"name": "second", "labels": {"kueue.x-k8s.io/queue-name": "training"}}
    assert job["spec"] == CRON_JOB["spec"]["jobTemplate"]["spec"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"suspend": True}, "is suspended, so it creates no Job"), ({"jobTemplate": {}}, 'has no "jobTemplate"')],
)
def test_cron_job_that_creates_no_job_is_error(fields, message, tmp_path):
    with pytest.raises(Mistake, match=rf'work\.yaml:\d+: CronJob "nightly" {message}'):
        register_manifest(tmp_path, CRON_JOB | {"spec": CRON_JOB["spec"] | fields})


@pytest.mark.parametrize(
    ("api_version", "kind", "spec", "pod_counts"),
    [
        ("kubeflow.org/v1", "TFJob", {"tfReplicaSpecs": {"PS": {}, "Worker": {"replicas": 2}}}, {"ps": 1, "worker": 2}),
        ("kubeflow.org/v1", "XGBoostJob", {"xgbReplicaSpecs": {"Master": {}}}, {"master": 1}),
        ("kubeflow.org/v1", "PaddleJob", {"paddleReplicaSpecs": {"Worker": {"replicas": 3}}}, {"worker": 3}),
        ("kubeflow.org/v1", "JAXJob", {"jaxReplicaSpecs": {"Worker": {"replicas": 4}}}, {"worker": 4}),
        ("ray.io/v1", "RayService", RAY_SERVICE_SPEC, {"head": 1, "a": 4}),
    ],
)
def test_pods_are_counted_by_role(api_version, kind, spec, pod_counts, tmp_path):
    work = register_manifest(tmp_path, build_object(api_version, kind, spec))
    assert {role.name: role.pod_count for role in work.roles} == pod_counts


@pytest.mark.parametrize(
    ("api_version", "kind", "component", "can_finish"),
    [
        ("kubeflow.org/v1", "PyTorchJob", "training-operator", True),
        ("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "lws", False),
    ],
)
def test_app_wrapper_needs_operator_of_wrapped_kind(api_version, kind, component, can_finish, tmp_path):
    spec = {"components": [{"template": build_object(api_version, kind, {})}]}
    work = register_manifest(tmp_path, build_object("workload.codeflare.dev/v1beta2", "AppWrapper", spec))
    assert {"appwrapper", component} <= work.story.requirements.components
    assert work.kind.can_finish == can_finish


@pytest.mark.parametrize("settings", [{"timeout": "1h", "blockAdmission": True}, {"timeout": "1m"}])
def test_ray_service_is_unsupported_if_kueue_acts_on_its_readiness(settings, tmp_path):
    work = register_manifest(tmp_path, build_object("ray.io/v1", "RayService", RAY_SERVICE_SPEC))
    require_no_readiness_effect(work)
    work.story.require_settings("kueue", {"waitForPodsReady": settings})
    with pytest.raises(Unsupported, match="Ray Serve"):
        require_no_readiness_effect(work)
