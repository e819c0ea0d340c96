"""KAI's resources, and the units of a Queue."""

from rackproof.kube.resources import Resource

TOPOLOGY = Resource("kai.scheduler/v1alpha1", "Topology", "topologies", namespaced=False)
QUEUE = Resource("scheduling.run.ai/v2", "Queue", "queues", namespaced=False)
POD_GROUP = Resource("scheduling.run.ai/v2alpha2", "PodGroup", "podgroups")
BIND_REQUEST = Resource("scheduling.run.ai/v1alpha2", "BindRequest", "bindrequests")

QUOTA_FIELDS = {"nvidia.com/gpu": ("gpu", "1"), "cpu": ("cpu", "1m"), "memory": ("memory", "1M")}
"""For each resource that a Queue can limit, its key in the spec and its unit."""
UNLIMITED = -1
SKIP_POD_GROUPER = "kai.scheduler/skip-podgrouper"
"""Without this annotation, KAI's pod grouper moves the pods of a Job to a PodGroup of its own."""
