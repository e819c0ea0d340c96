"""The operations and components that only the lab supports, regardless of what a profile allows."""

from collections.abc import Collection

from rackproof.errors import Unsupported
from rackproof.requirements import ClusterOperation, DeviceFeature, Requirements
from rackproof.targets.real.cluster_info import INDICATOR_RESOURCES

LAB_ONLY_OPERATIONS = {
    ClusterOperation.OMIT_HOSTNAME_LEVEL: "Kueue would then count nodes that the scenario does not hold",
    ClusterOperation.ADD_NODES: "the pods are pinned by then to the nodes that were found",
    ClusterOperation.SET_READINESS: "a real kubelet would at once report otherwise",
    ClusterOperation.DEFER_RESIZES: "a real one cannot be made to",
    ClusterOperation.RESTART: "other people rely on it",
}
LAB_ONLY_DEVICE_FEATURES = (DeviceFeature.PARTITIONS, DeviceFeature.TAINTS)
LAB_ONLY_COMPONENTS = {
    "autoscaler": "It answers in place of an autoscaler",
    "karpenter": "It has Karpenter make emulated nodes",
    "kueueviz": "With no -D kueueviz_url, it starts the dashboard",
    "yunikorn": "It rewrites YuniKorn's configuration and reads its private port",
}


def reject_lab_only_requirements(
    requirements: Requirements, cluster_description: str, extra_components: Collection[str] = ()
) -> None:
    reasons = [
        *(["It loads its own files or changes the control plane"] if requirements.dedicated_cluster else []),
        *(f"It changes how {component} is set up" for component in requirements.settings),
        *(
            LAB_ONLY_COMPONENTS.get(component, f"It needs {component}")
            for component in sorted(
                requirements.components - INDICATOR_RESOURCES.keys() - {"kubernetes", *extra_components}
            )
        ),
        *(
            f"It {operation}, and {reason}"
            for operation, reason in LAB_ONLY_OPERATIONS.items()
            if operation in requirements.operations
        ),
        *(f"It {feature}" for feature in LAB_ONLY_DEVICE_FEATURES if feature in requirements.device_features),
        *(
            "The CodeFlare SDK cannot pin its pods to nodes"
            for name, _ in requirements.versions
            if name == "codeflare-sdk"
        ),
    ]
    if reasons:
        raise Unsupported(f"{reasons[0]}. So it runs in the lab, and not on {cluster_description}.")
