"""Build the input of a placement diagram without a cluster."""

from rackproof.report.pictures.journal_snapshot import PodIdentity
from rackproof.report.pictures.placement_snapshot import NodeSnapshot, PlacementSnapshot, PodSnapshot

GPU = "nvidia.com/gpu"


def build_snapshot(node_count, pod_count, work="bert", nodes_per_rack=4):
    """Build a PlacementSnapshot of `nodes` nodes in which rank n runs on node n."""
    return PlacementSnapshot(
        [
            NodeSnapshot(
                f"node-{n}",
                (("block", f"block-{n // nodes_per_rack // 16}"), ("rack", f"rack-{n // nodes_per_rack}")),
                "8 GPUs",
                GPU,
                8,
                pods=(PodSnapshot(PodIdentity(work, rank=n), requests={GPU: 8}),) * (n < pod_count),
                labels={"even": str(n % 2 == 0)},
            )
            for n in range(node_count)
        ]
    )
