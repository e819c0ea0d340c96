"""The paths, by kind, of the fields that are validated offline. The API server validates all other fields.

A schema maps a key to the schema of its value, and "*" matches any key. A list has the schema of its items.
"""

from collections.abc import Mapping
from enum import Enum, auto


class FieldType(Enum):
    LABELS = auto()
    QUANTITY = auto()
    QUANTITIES = auto()
    """A map from resource name to quantity."""
    OPAQUE = auto()
    """May contain anything, including text that looks like a placeholder."""
    ANNOTATIONS = auto()
    """Opaque, except for the keys that Kueue reads."""
    EMBEDDED_OBJECT = auto()
    """Has the schema of its own `kind`."""


type Schema = Mapping[str, Schema] | FieldType

LABELS, QUANTITY, QUANTITIES = FieldType.LABELS, FieldType.QUANTITY, FieldType.QUANTITIES

METADATA: Schema = {"labels": LABELS, "annotations": FieldType.ANNOTATIONS}
SELECTOR: Schema = {"matchLabels": LABELS}
RESOURCES: Schema = {"limits": QUANTITIES, "requests": QUANTITIES}
CONTAINER: Schema = {"resources": RESOURCES}
AFFINITY_TERM: dict[str, Schema] = {"labelSelector": SELECTOR, "namespaceSelector": SELECTOR}
POD_AFFINITY: Schema = {"*": {**AFFINITY_TERM, "podAffinityTerm": AFFINITY_TERM}}
POD_SPEC: dict[str, Schema] = {
    "affinity": {"podAffinity": POD_AFFINITY, "podAntiAffinity": POD_AFFINITY},
    "containers": CONTAINER,
    "initContainers": CONTAINER,
    "nodeSelector": LABELS,
    "overhead": QUANTITIES,
    "resources": RESOURCES,
    "topologySpreadConstraints": {"labelSelector": SELECTOR},
}
POD: Schema = {"metadata": METADATA, "spec": POD_SPEC}
CLAIM: Schema = {"metadata": METADATA, "spec": {"resources": RESOURCES, "selector": SELECTOR}}
POD_CONTROLLER: Schema = {"metadata": METADATA, "spec": {"selector": SELECTOR, "template": POD}}
JOB_SET: Schema = {"metadata": METADATA, "spec": {"replicatedJobs": {"template": POD_CONTROLLER}}}
REPLICA_SPECS: Schema = {"*": {"template": POD}}
RAY_GROUP: Schema = {"labels": LABELS, "template": POD}
RAY_CLUSTER_SPEC: Schema = {"autoscalerOptions": CONTAINER, "headGroupSpec": RAY_GROUP, "workerGroupSpecs": RAY_GROUP}
QUOTA: Schema = dict.fromkeys(("borrowingLimit", "lendingLimit", "nominalQuota"), QUANTITY)
RESOURCE_GROUPS: Schema = {"flavors": {"resources": QUOTA}}
LIMIT: Schema = dict.fromkeys(("default", "defaultRequest", "max", "maxLimitRequestRatio", "min"), QUANTITIES)

SCHEMAS: dict[tuple[str, str], Mapping[str, Schema]] = {
    ("", "LimitRange"): {"spec": {"limits": LIMIT}},
    ("", "Node"): {"status": {"allocatable": QUANTITIES, "capacity": QUANTITIES}},
    ("", "PersistentVolumeClaim"): {"spec": {"resources": RESOURCES, "selector": SELECTOR}},
    ("", "Pod"): {"spec": POD_SPEC},
    ("", "ResourceQuota"): {"spec": {"hard": QUANTITIES}},
    ("admissionregistration.k8s.io", "ValidatingAdmissionPolicy"): {"spec": FieldType.OPAQUE},
    ("apiextensions.k8s.io", "CustomResourceDefinition"): {"spec": FieldType.OPAQUE},
    ("apps", "Deployment"): {"spec": {"selector": SELECTOR, "template": POD}},
    ("apps", "StatefulSet"): {"spec": {"selector": SELECTOR, "template": POD, "volumeClaimTemplates": CLAIM}},
    ("batch", "CronJob"): {"spec": {"jobTemplate": POD_CONTROLLER}},
    ("batch", "Job"): {"spec": {"selector": SELECTOR, "template": POD}},
    ("jobset.x-k8s.io", "JobSet"): {"spec": {"replicatedJobs": {"template": POD_CONTROLLER}}},
    ("kubeflow.org", "JAXJob"): {"spec": {"jaxReplicaSpecs": REPLICA_SPECS}},
    ("kubeflow.org", "MPIJob"): {"spec": {"mpiReplicaSpecs": REPLICA_SPECS, "sshAuthMountPath": FieldType.OPAQUE}},
    ("kubeflow.org", "PaddleJob"): {"spec": {"paddleReplicaSpecs": REPLICA_SPECS}},
    ("kubeflow.org", "PyTorchJob"): {"spec": {"pytorchReplicaSpecs": REPLICA_SPECS}},
    ("kubeflow.org", "TFJob"): {"spec": {"tfReplicaSpecs": REPLICA_SPECS}},
    ("kubeflow.org", "XGBoostJob"): {"spec": {"xgbReplicaSpecs": REPLICA_SPECS}},
    ("kueue.x-k8s.io", "AdmissionCheck"): {"spec": {"parameters": {}}},
    ("kueue.x-k8s.io", "ClusterQueue"): {"spec": {"namespaceSelector": SELECTOR, "resourceGroups": RESOURCE_GROUPS}},
    ("kueue.x-k8s.io", "Cohort"): {"spec": {"resourceGroups": RESOURCE_GROUPS}},
    ("kueue.x-k8s.io", "ResourceFlavor"): {"spec": {"nodeLabels": LABELS}},
    ("leaderworkerset.x-k8s.io", "LeaderWorkerSet"): {
        "spec": {"leaderWorkerTemplate": {"leaderTemplate": POD, "workerTemplate": POD, "volumeClaimTemplates": CLAIM}}
    },
    ("node.k8s.io", "RuntimeClass"): {"overhead": {"podFixed": QUANTITIES}, "scheduling": {"nodeSelector": LABELS}},
    ("rackproof.test", "RunningWork"): {
        "pods": {"requests": QUANTITIES},
        "workload": {"spec": {"podSets": {"template": POD}}},
    },
    ("rackproof.test", "PendingWork"): {"workload": {"spec": {"podSets": {"template": POD}}}},
    ("ray.io", "RayCluster"): {"spec": RAY_CLUSTER_SPEC},
    ("ray.io", "RayJob"): {
        "spec": {"metadata": FieldType.OPAQUE, "rayClusterSpec": RAY_CLUSTER_SPEC, "submitterPodTemplate": POD}
    },
    ("ray.io", "RayService"): {"spec": {"rayClusterConfig": RAY_CLUSTER_SPEC}},
    ("trainer.kubeflow.org", "ClusterTrainingRuntime"): {"spec": {"template": JOB_SET}},
    ("trainer.kubeflow.org", "TrainingRuntime"): {"spec": {"template": JOB_SET}},
    ("trainer.kubeflow.org", "TrainJob"): {
        "spec": {
            "labels": LABELS,
            "podTemplateOverrides": POD,
            "runtimePatches": {"trainingRuntimeSpec": {"template": JOB_SET}},
            "trainer": {"resourcesPerNode": RESOURCES},
        }
    },
    ("workload.codeflare.dev", "AppWrapper"): {"spec": {"components": {"template": FieldType.EMBEDDED_OBJECT}}},
}
# Fields that hold shell text or the like in most APIs. They are exempt from the placeholder check at any path that
# no schema lists. A key's name never causes a value to be rejected.
OPAQUE_KEYS = {
    *("args", "command", "description", "entrypoint", "env", "envFrom", "image", "lifecycle", "livenessProbe"),
    *("parameters", "rayStartParams", "readinessProbe", "runtimeEnvYAML", "serveConfigV2", "startupProbe"),
    *("volumeMounts", "volumes", "workingDir"),
}


def get_object_schema(body: Mapping[str, object], default: Mapping[str, Schema]) -> Schema:
    """Return the schema of the kind of `body`, or `default` if SCHEMAS lacks it."""
    group, kind = str(body.get("apiVersion")).rpartition("/")[0], str(body.get("kind"))
    return {"metadata": METADATA, **SCHEMAS.get((group, kind), default)}


def get_field_schema(parent: Schema, key: str) -> Schema:
    if parent is FieldType.QUANTITIES:
        return FieldType.QUANTITY
    if parent is FieldType.ANNOTATIONS and key.startswith("kueue.x-k8s.io/"):
        return {}
    if isinstance(parent, FieldType):
        return FieldType.OPAQUE
    if (schema := parent.get(key, parent.get("*"))) is not None:
        return schema
    if key == "annotations":
        return FieldType.ANNOTATIONS
    return FieldType.OPAQUE if key in OPAQUE_KEYS else {}
