"""An assertion on history never passes across a watch gap that could hide a counterexample."""

from types import SimpleNamespace

import pytest

from rackproof.errors import InfrastructureError
from rackproof.kube.journal import Journal, _Watch
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.workloads import require_workload_history


def build_work(conditions, has_gap):
    journal = Journal(api=None, timeout_seconds=1)
    status = {"conditions": [{"type": condition_type, "status": "False"} for condition_type in conditions]}
    workloads = {"uid": {"metadata": {"uid": "uid"}, "status": status}}
    journal._watches[kueue.WORKLOAD] = _Watch("", {}, objects_by_uid=workloads if conditions else {}, has_gap=has_gap)
    return SimpleNamespace(
        story=SimpleNamespace(stage=SimpleNamespace(journal=journal)),
        has_identity_labels=False,
        is_ancestor_of=bool,
        deleted=False,
        kind=SimpleNamespace(can_finish=False),
    )


@pytest.mark.parametrize("conditions", [["QuotaReserved", "Evicted"], ["QuotaReserved", "Finished"], []])
def test_watch_gap_raises_if_work_may_have_lost_quota(conditions):
    require_workload_history(build_work(conditions, has_gap=False))
    require_workload_history(build_work(["QuotaReserved"], has_gap=True))
    with pytest.raises(InfrastructureError, match="has a gap"):
        require_workload_history(build_work(conditions, has_gap=True))
