"""The scheduling fields of API objects. Any other field may hold a credential, and never reaches a report.

A rule is `KEEP` for a whole subtree, a pattern for a string, a dict of rules by field name, or a function.
It applies to each item of a list.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from rackproof.kube.resources import Object

type Rule = Literal[True] | re.Pattern[str] | dict[str, Rule] | Callable[[Object], Object]

HIDDEN = "[hidden]"
KEEP: Rule = True
LABEL_KEY = re.compile(
    r"(kueue\.x-k8s\.io|rackproof\.test|((batch|apps|app|statefulset|topology|node|pod-security)\.)?kubernetes\.io"
    r"|(jobset|leaderworkerset)\.sigs\.k8s\.io|(training|trainer)\.kubeflow\.org|ray\.io|karpenter\.sh"
    r"|yunikorn\.apache\.org|workload\.codeflare\.dev|kueue\.openshift\.io)/.+"
    r"|app|job-name|controller-uid|pod-template-hash|controller-revision-hash|queue|applicationId"
)
ANNOTATION_KEY = re.compile(
    r"kueue\.x-k8s\.io/((pod|podset|job|workload|raycluster)-.+|workload|topology|role-hash|is-group-workload"
    r"|retriable-in-group|elastic-job|priority-boost|admission-gated-by|queue-name)"
    r"|rackproof\.test/(?!undo).+|batch\.kubernetes\.io/job-completion-index|karpenter\.sh/do-not-disrupt"
    r"|yunikorn\.apache\.org/(app-id|queue|task-group-name|allow-preemption)"
    r"|scheduler\.alpha\.kubernetes\.io/(node-selector|defaultTolerations|tolerationsWhitelist)"
    r"|openshift\.io/node-selector"
)
# A malformed value may include a credential, as in `NAME=value` or `user:password@registry/image`.
ENV_NAME = re.compile(r"[\w.-]+")
IMAGE_REFERENCE = re.compile(r"([\w.-]+(:\d+)?/)?[\w./-]+(:[\w.-]+)?(@sha\d+:[0-9a-f]+)?")


def filter_object(api_object: Object) -> Object:
    """Copy the allowlisted fields. A kind that is not listed keeps only its identity and its conditions."""
    group = str(api_object.get("apiVersion")).rpartition("/")[0]
    rule = RULES_BY_KIND.get(f"{api_object.get('kind')}.{group}".removesuffix("."), UNLISTED_KIND)
    filtered: Object = _apply_rule({"apiVersion": KEEP, "kind": KEEP, "metadata": METADATA, **rule}, api_object)
    return filtered


def _apply_rule(rule: Rule, value: Any) -> Any:
    if rule is True or value is None:
        return value
    if isinstance(value, list):
        return [_apply_rule(rule, item) for item in value]
    if isinstance(rule, re.Pattern):
        return value if isinstance(value, str) and rule.fullmatch(value) else HIDDEN
    if not isinstance(value, dict):
        return HIDDEN
    if callable(rule):
        return rule(value)
    return {name: _apply_rule(rule[name], child) for name, child in value.items() if name in rule}


def _hide_values(allowed_key: re.Pattern[str], mapping: Object) -> Object:
    return {key: value if allowed_key.fullmatch(key) else HIDDEN for key, value in mapping.items()}


def _allow_fields(field_names: str, **nested_rules: Rule) -> dict[str, Rule]:
    return dict.fromkeys(field_names.split(), KEEP) | nested_rules


LABELS, ANNOTATIONS = partial(_hide_values, LABEL_KEY), partial(_hide_values, ANNOTATION_KEY)
METADATA = _allow_fields(
    "name generateName namespace uid resourceVersion generation creationTimestamp deletionTimestamp "
    "deletionGracePeriodSeconds finalizers ownerReferences",
    labels=LABELS,
    annotations=ANNOTATIONS,
)
# Selectors and topologies can match any label of a node or a namespace.
SELECTABLE_METADATA = METADATA | _allow_fields("labels")
CONDITION = _allow_fields("type status reason lastTransitionTime observedGeneration")
UNLISTED_KIND = _allow_fields("", status=_allow_fields("", conditions=CONDITION))
CONTAINER = _allow_fields(
    "name imagePullPolicy resources resizePolicy restartPolicy",
    image=IMAGE_REFERENCE,
    ports=_allow_fields("containerPort hostPort protocol"),
    env=_allow_fields("", name=ENV_NAME),
    volumeMounts=_allow_fields("name"),
)
CONTAINER_STATE = dict.fromkeys(
    ("waiting", "running", "terminated"), _allow_fields("reason exitCode startedAt finishedAt")
)
CONTAINER_STATUS = _allow_fields(
    "name ready started restartCount resources allocatedResources", state=dict(CONTAINER_STATE)
)
POD_SPEC = _allow_fields(
    "nodeName nodeSelector affinity tolerations topologySpreadConstraints schedulerName schedulingGates priority "
    "priorityClassName preemptionPolicy runtimeClassName overhead resources resourceClaims restartPolicy hostNetwork "
    "terminationGracePeriodSeconds activeDeadlineSeconds serviceAccountName os",
    containers=CONTAINER,
    initContainers=CONTAINER,
    volumes=_allow_fields("name persistentVolumeClaim"),
)
# Job kinds nest pod templates at different depths, so they share one recursive rule.
WORK_SPEC = POD_SPEC | _allow_fields(
    "name groupName replicas minReplicas maxReplicas numOfHosts size count minCount parallelism completions "
    "completionMode suspend managedBy backoffLimit backoffLimitPerIndex podReplacementPolicy podManagementPolicy "
    "podFailurePolicy successPolicy failurePolicy "
    "ttlSecondsAfterFinished startupPolicy dependsOn slotsPerWorker runLauncherAsWorker enableInTreeAutoscaling "
    "submissionMode shutdownAfterJobFinishes runtimeRef numNodes resourcesPerNode topologyRequest queueName "
    "priorityClassRef active maximumExecutionTimeSeconds preemptionGates",
    metadata=METADATA,
    components=_allow_fields("", template=filter_object),
)
WORK_SPEC |= dict.fromkeys(
    _allow_fields(
        "spec template jobTemplate podSets replicatedJobs rayClusterSpec headGroupSpec workerGroupSpecs trainer "
        "submitterPodTemplate leaderWorkerTemplate leaderTemplate workerTemplate runPolicy mlPolicy mpiReplicaSpecs "
        "pytorchReplicaSpecs Launcher Master Worker rayClusterConfig jaxReplicaSpecs paddleReplicaSpecs "
        "tfReplicaSpecs xgbReplicaSpecs Chief Evaluator PS"
    ),
    WORK_SPEC,
)
WORK_STATUS = _allow_fields(
    "conditions phase reason state nominatedNodeName qosClass resize startTime completionTime active ready succeeded "
    "failed terminating replicas readyReplicas availableReplicas updatedReplicas replicaStatuses replicatedJobsStatus "
    "restarts jobsStatus jobStatus jobDeploymentStatus desiredWorkerReplicas readyWorkerReplicas admission "
    "requeueState reclaimablePods resourceRequests schedulingStats unhealthyNodes preemptionGates "
    "accumulatedPastExecutionTimeSeconds clusterName nominatedClusterNames",
    containerStatuses=CONTAINER_STATUS,
    initContainerStatuses=CONTAINER_STATUS,
    admissionChecks=_allow_fields(
        "name state message lastTransitionTime requeueAfterSeconds retryCount",
        podSetUpdates=_allow_fields("name nodeSelector tolerations", labels=LABELS, annotations=ANNOTATIONS),
    ),
)
WORK = _allow_fields("", spec=WORK_SPEC, status=WORK_STATUS)
QUEUE_CONFIGURATION = _allow_fields(
    "value",
    spec=_allow_fields(
        "resourceGroups cohort cohortName parent parentName queueingStrategy namespaceSelector flavorFungibility "
        "preemption admissionChecks admissionChecksStrategy stopPolicy fairSharing admissionScope "
        "concurrentAdmissionPolicy clusterQueue nodeLabels nodeTaints tolerations topologyName levels",
    ),
    status=_allow_fields(
        "conditions flavorsReservation flavorsUsage pendingWorkloads reservingWorkloads admittedWorkloads fairSharing"
    ),
)
NODE_CLAIM_SPEC = _allow_fields(
    "requirements resources taints startupTaints nodeClassRef expireAfter terminationGracePeriod"
)
# A driver's opaque `config` may hold anything.
DEVICE_CLAIM_SPEC = _allow_fields("", devices=_allow_fields("requests constraints"))
RULES_BY_KIND: dict[str, dict[str, Rule]] = {
    **dict.fromkeys(
        _allow_fields(
            "Job.batch CronJob.batch Deployment.apps ReplicaSet.apps StatefulSet.apps DaemonSet.apps PodTemplate "
            "Workload.kueue.x-k8s.io JobSet.jobset.x-k8s.io LeaderWorkerSet.leaderworkerset.x-k8s.io RayJob.ray.io "
            "RayCluster.ray.io MPIJob.kubeflow.org PyTorchJob.kubeflow.org TrainJob.trainer.kubeflow.org "
            "TrainingRuntime.trainer.kubeflow.org ClusterTrainingRuntime.trainer.kubeflow.org "
            "JAXJob.kubeflow.org PaddleJob.kubeflow.org TFJob.kubeflow.org XGBoostJob.kubeflow.org RayService.ray.io "
            "AppWrapper.workload.codeflare.dev Pod"
        ),
        WORK | {"template": WORK_SPEC},
    ),
    **{
        f"{kind}.kueue.x-k8s.io": QUEUE_CONFIGURATION
        for kind in _allow_fields("ClusterQueue LocalQueue Cohort ResourceFlavor Topology WorkloadPriorityClass")
    },
    "Configuration.config.kueue.x-k8s.io": _allow_fields(
        "admissionFairSharing fairSharing featureGates integrations manageJobsWithoutQueueName "
        "inadmissibleWorkloadRequeuer managedJobsNamespaceSelector objectRetentionPolicies resources waitForPodsReady"
    ),
    "Snapshot.rackproof.test": _allow_fields("admissionPlugins versions"),
    "AdmissionCheck.kueue.x-k8s.io": _allow_fields(
        "", spec=_allow_fields("controllerName parameters"), status=_allow_fields("conditions")
    ),
    "ProvisioningRequestConfig.kueue.x-k8s.io": _allow_fields(
        "", spec=_allow_fields("provisioningClassName managedResources retryStrategy podSetUpdates podSetMergePolicy")
    ),
    "ProvisioningRequest.autoscaling.x-k8s.io": _allow_fields(
        "", spec=_allow_fields("provisioningClassName podSets"), status=_allow_fields("conditions")
    ),
    "Node": _allow_fields(
        "",
        metadata=SELECTABLE_METADATA,
        spec=_allow_fields("taints unschedulable"),
        status=_allow_fields("capacity allocatable conditions"),
    ),
    "DeviceClass.resource.k8s.io": _allow_fields("", spec=_allow_fields("selectors extendedResourceName")),
    "ResourceSlice.resource.k8s.io": _allow_fields("spec"),
    "ResourceClaim.resource.k8s.io": _allow_fields(
        "",
        spec=DEVICE_CLAIM_SPEC,
        status=_allow_fields("reservedFor", allocation=_allow_fields("nodeSelector", devices=_allow_fields("results"))),
    ),
    "ResourceClaimTemplate.resource.k8s.io": _allow_fields("", spec=_allow_fields("", spec=DEVICE_CLAIM_SPEC)),
    "Namespace": _allow_fields("", metadata=SELECTABLE_METADATA, status=_allow_fields("phase conditions")),
    "ResourceQuota": _allow_fields(
        "", spec=_allow_fields("hard scopes scopeSelector"), status=_allow_fields("hard used")
    ),
    "LimitRange": _allow_fields("", spec=_allow_fields("limits")),
    "PersistentVolume": _allow_fields(
        "", spec=_allow_fields("capacity accessModes nodeAffinity storageClassName claimRef")
    ),
    "PersistentVolumeClaim": _allow_fields(
        "", spec=_allow_fields("resources accessModes storageClassName volumeName"), status=_allow_fields("phase")
    ),
    "PriorityClass.scheduling.k8s.io": _allow_fields("value globalDefault preemptionPolicy"),
    "RuntimeClass.node.k8s.io": _allow_fields("handler overhead scheduling"),
    "PodDisruptionBudget.policy": _allow_fields(
        "",
        spec=_allow_fields("minAvailable maxUnavailable selector unhealthyPodEvictionPolicy"),
        status=_allow_fields("conditions currentHealthy desiredHealthy disruptionsAllowed expectedPods"),
    ),
    "ValidatingAdmissionPolicy.admissionregistration.k8s.io": _allow_fields(
        "", spec=_allow_fields("matchConstraints", validations=_allow_fields("message reason"))
    ),
    "NodePool.karpenter.sh": _allow_fields(
        "",
        spec=_allow_fields(
            "disruption limits weight", template=_allow_fields("", metadata=SELECTABLE_METADATA, spec=NODE_CLAIM_SPEC)
        ),
        status=_allow_fields("conditions resources nodes"),
    ),
    "NodeClaim.karpenter.sh": _allow_fields(
        "",
        metadata=SELECTABLE_METADATA,
        spec=NODE_CLAIM_SPEC,
        status=_allow_fields("conditions nodeName capacity allocatable"),
    ),
}
