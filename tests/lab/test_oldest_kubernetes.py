"""On the oldest Kubernetes release that Kueue accepts, a component either runs or is unsupported."""

import pytest
from harness import run_behave

from rackproof.lab.components import COMPONENTS
from rackproof.lab.components.kueue import MIN_KUBERNETES_VERSION

SCENARIO = "Four ranks take the first four"


@pytest.mark.extra
def test_default_kueue_admits_job_on_oldest_kubernetes(tmp_path):
    run = run_behave(tmp_path, "features/tas.feature", "--name", SCENARIO, "-D", f"kubernetes={MIN_KUBERNETES_VERSION}")
    assert [outcome for name, outcome in run.outcomes.items() if SCENARIO in name] == ["passed"], run.output


@pytest.mark.parametrize(
    ("lws", "kubernetes", "is_supported"),
    [("1.0.0", "1.29.4", False), ("1.0.0", "1.30.3", True), ("0.9.0", "1.29.4", True)],
)
def test_leader_worker_set_is_unsupported_where_its_crd_is_rejected(lws, kubernetes, is_supported):
    reason = COMPONENTS["lws"].get_unsupported_reason({"lws": lws, "kubernetes": kubernetes})
    assert (reason is None) == is_supported
