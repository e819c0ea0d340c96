"""Test that a lab omits old Kueue API versions only when no client could use them."""

from contextlib import closing
from pathlib import Path

import pytest
from harness import run_feature, run_rackproof

from rackproof.kube.api import Api

FEATURE = """
Feature: Versions
  Scenario: a queue
    Given a queue "training" with a quota of 1 GPU
"""
READ_OLD_API_SOURCE = """
def read(given, *_):
    getattr(given, "story", given).stage.api.request_json("GET", "/apis/kueue.x-k8s.io/v1beta1/clusterqueues")
"""


def get_served_versions(kubeconfig):
    with closing(Api(Path(kubeconfig))) as api:
        return {entry["version"] for entry in api.request_json("GET", "/apis/kueue.x-k8s.io")["versions"]}


@pytest.fixture
def own_labs(tmp_path):
    env = {"RACKPROOF_LABS": str(tmp_path / "labs")}
    yield env
    run_rackproof("down", env=env)


def test_persistent_lab_serves_every_api_version(lab):
    assert get_served_versions(lab) == {"v1beta1", "v1beta2"}


def test_run_with_only_built_in_steps_serves_only_storage_version(tmp_path, own_labs):
    failing_feature = f"""{FEATURE}
    When the job "big" is submitted to "training" with 2 pods of 1 GPU each
    Then "big" runs
    """
    run = run_feature(tmp_path, failing_feature, "-D", "keep=true", env=own_labs)
    assert run.outcomes == {"a queue": "failed"}, run.output
    [kubeconfig] = (tmp_path / "labs").glob("*/kubeconfig")
    assert get_served_versions(kubeconfig) == {"v1beta2"}


@pytest.mark.parametrize("module", ["behave", "rackproof.phrases"])
def test_custom_step_can_use_old_api_version(tmp_path, own_labs, module):
    steps = f'{READ_OLD_API_SOURCE}\nfrom {module} import then\nthen("the old API answers")(read)'
    run = run_feature(tmp_path, f"{FEATURE}    Then the old API answers", steps=steps, env=own_labs)
    assert run.outcomes == {"a queue": "passed"}, run.output


def test_custom_hook_can_use_old_api_version(tmp_path, own_labs):
    run = run_feature(tmp_path, FEATURE, hooks=f"{READ_OLD_API_SOURCE}\nafter_step = read", env=own_labs)
    assert run.outcomes == {"a queue": "passed"}, run.output
