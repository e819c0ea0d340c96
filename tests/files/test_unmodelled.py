"""Test that an unloaded or unmodelled object makes a scenario unsupported iff it could change a result."""

import shutil
from contextlib import suppress

import pytest
import yaml
from harness import ROOT, run_feature, write_file

from rackproof.errors import Unsupported
from rackproof.files.admission_policies import WORK_KINDS as POLICY_WORK_KINDS
from rackproof.files.documents import read_file
from rackproof.files.unmodelled import require_modelled
from rackproof.scenario.story import PlanningInterrupt
from rackproof.schedulers.registry import create_story
from rackproof.targets.profile import load_profile
from rackproof.twin.applier import load_objects
from rackproof.twin.manifests import submit_manifest
from rackproof.twin.settings import enable_plugins, load_configuration
from rackproof.twin.snapshots import load_snapshot
from rackproof.twin.unloaded import WORK_KINDS
from rackproof.twin.user_nodes import load_nodes

ADMISSION_API_VERSION = "admissionregistration.k8s.io/v1"
KUEUE_API_VERSION = "kueue.x-k8s.io/v1beta2"
QUEUE_LABELS = {"kueue.x-k8s.io/queue-name": "trials"}
RESOURCE_CLAIMS = [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]
KUEUE_CONFIGURATION = "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\n"


def build_object(api_version, kind, name="x", metadata=None, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def build_template(limits=None, **fields):
    container = {"name": "main", "image": "x", "resources": {"limits": limits or {}}}
    return {"spec": {"restartPolicy": "Never", "containers": [container], **fields}}


def build_work(kind="Job", name="x", labels=None, template=None, **spec):
    api_version = "batch/v1" if kind.endswith("Job") else "apps/v1"
    spec = {"template": template or build_template(), **spec}
    return build_object(api_version, kind, name, {"labels": labels or {}}, spec=spec)


def build_cron_job(labels):
    job = {"metadata": {"labels": labels}, "spec": {"template": build_template()}}
    return build_object("batch/v1", "CronJob", spec={"jobTemplate": job})


def build_rule(group, resource, operation="CREATE"):
    return {"apiGroups": [group], "apiVersions": ["*"], "operations": [operation], "resources": [resource]}


def build_bound_policy(rule, actions=("Deny",), prefix="Validating", name="x", **match_resources):
    policy_spec = {"matchConstraints": {"resourceRules": [rule]}}
    binding_spec = {"policyName": name, "matchResources": match_resources}
    if actions:
        binding_spec["validationActions"] = list(actions)
    return [
        build_object(ADMISSION_API_VERSION, f"{prefix}AdmissionPolicy", name, spec=policy_spec),
        build_object(ADMISSION_API_VERSION, f"{prefix}AdmissionPolicyBinding", spec=binding_spec),
    ]


def build_webhooks(*names, rule=None):
    webhooks = [{"name": name, "rules": [rule or build_rule("", "pods")]} for name in names]
    return build_object(ADMISSION_API_VERSION, "MutatingWebhookConfiguration", webhooks=webhooks)


def build_kyverno_policy(kind, **rule):
    match = {"any": [{"resources": {"kinds": [kind]}}]}
    return build_object("kyverno.io/v1", "ClusterPolicy", spec={"rules": [{"match": match, **rule}]})


def build_constraint(kind, **spec):
    spec = {"match": {"kinds": [{"kinds": [kind]}]}, **spec}
    return build_object("constraints.gatekeeper.sh/v1beta1", "K8sRequiredLabels", spec=spec)


def build_namespace(name, annotation, value):
    return build_object("v1", "Namespace", name, {"annotations": {annotation: value}})


def save_objects(file, objects):
    return write_file(file, yaml.dump_all(objects if isinstance(objects, list) else [objects], sort_keys=False))


JOBS_RULE = build_rule("batch", "jobs")
# Test ID -> (objects, substring of the expected reason).
UNMODELLED_CASES = {
    "device taint rule": (build_object("resource.k8s.io/v1", "DeviceTaintRule"), "DRA"),
    "old device class": (build_object("resource.k8s.io/v1beta1", "DeviceClass"), "DRA"),
    "device with binding conditions": (
        build_object("resource.k8s.io/v1", "ResourceSlice", spec={"devices": [{"bindingConditions": ["a"]}]}),
        "DRA",
    ),
    "claim in running work": (
        build_object("rackproof.test/v1", "RunningWork", pods=[{"resourceClaims": RESOURCE_CLAIMS}]),
        "DRA",
    ),
    "denying policy of a snapshot": (build_bound_policy(JOBS_RULE), "reject or change Job,"),
    "mutating policy": (build_bound_policy(build_rule("", "pods"), (), "Mutating"), "reject or change Pod,"),
    "wildcard policy": (build_bound_policy(build_rule("*", "*", "*")), "work, queues or nodes"),
    "policy on evictions": (build_bound_policy(build_rule("", "pods/eviction")), "Pod"),
    "policy on deletions": (build_bound_policy(build_rule("*", "localqueues", "DELETE")), "LocalQueue"),
    "mutating binding without its policy": (build_bound_policy(JOBS_RULE, (), "Mutating")[1], "work, queues or nodes"),
    "foreign webhook with a generic name": (build_webhooks("mpod.kb.io"), "Pod"),
    "foreign webhook beside Kueue's": (build_webhooks("mclusterqueue.kb.io", "inject.example.com"), "Pod"),
    "enforced Kyverno rule": (build_kyverno_policy("batch/v1/Job", validate={"failureAction": "Enforce"}), "Job"),
    "Kyverno mutation": (build_kyverno_policy("Pod", mutate={"patchStrategicMerge": {}}), "Pod"),
    "Kyverno generation": (build_kyverno_policy("Namespace", generate={"kind": "LocalQueue"}), "LocalQueue"),
    "Kyverno CEL policy": (
        build_object(
            "policies.kyverno.io/v1", "MutatingPolicy", spec={"matchConstraints": {"resourceRules": [JOBS_RULE]}}
        ),
        "Job",
    ),
    "Gatekeeper constraint": (build_constraint("Pod"), "Pod"),
    "Gatekeeper mutation": (
        build_object("mutations.gatekeeper.sh/v1", "Assign", spec={"applyTo": [{"kinds": ["Pod"]}]}),
        "Pod",
    ),
    "MultiKueue cluster": (build_object(KUEUE_API_VERSION, "MultiKueueCluster"), "MultiKueue"),
    "MultiKueue check": (
        build_object(KUEUE_API_VERSION, "AdmissionCheck", spec={"controllerName": "kueue.x-k8s.io/multikueue"}),
        "MultiKueue",
    ),
    "managedBy": (build_work(managedBy="kueue.x-k8s.io/multikueue"), "is managed by"),
    "Workload": (build_object(KUEUE_API_VERSION, "Workload"), "competes for quota"),
    "daemon with requests": (build_work("DaemonSet", template=build_template({"cpu": 1})), "every node"),
    "scheduler configuration": (
        build_object("v1", "ConfigMap", data={"a": "apiVersion: kubescheduler.config.k8s.io/v1\n"}),
        "default configuration",
    ),
    "configuration in Helm values": (
        build_object("helm.toolkit.fluxcd.io/v2", "HelmRelease", spec={"values": {"a": KUEUE_CONFIGURATION}}),
        "embeds a Configuration",
    ),
    "feature gates in Helm values": (
        build_object(
            "helm.toolkit.fluxcd.io/v2",
            "HelmRelease",
            "kueue",
            spec={"values": {"controllerManager": {"featureGates": [{"name": "PartialAdmission", "enabled": False}]}}},
        ),
        "embeds values of Kueue's chart",
    ),
    "queue in a template": (
        build_object("template.openshift.io/v1", "Template", objects=[build_object(KUEUE_API_VERSION, "LocalQueue")]),
        "embeds a LocalQueue",
    ),
    "OpenShift's Kueue": (build_object("kueue.openshift.io/v1", "Kueue"), "OpenShift"),
    "cluster quota": (build_object("quota.openshift.io/v1", "ClusterResourceQuota"), "limits namespaces"),
    "Volcano queue": (build_object("scheduling.volcano.sh/v1beta1", "Queue"), "scheduler"),
    "other scheduler": (build_work(template=build_template(schedulerName="volcano")), '"volcano"'),
    "node pool": (build_object("karpenter.sh/v1", "NodePool"), "autoscaler"),
    "local volume": (build_object("v1", "PersistentVolume", spec={"nodeAffinity": {"required": {}}}), "volumes"),
}
NO_EFFECT_CASES = {
    "service": build_object("v1", "Service", metadata={"labels": QUEUE_LABELS}),
    "config map": build_object("v1", "ConfigMap", data={"a": "apiVersion: v1"}),
    "monitor": build_object("monitoring.coreos.com/v1", "ServiceMonitor", spec={"managedBy": "us"}),
    "definition": build_object(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", spec={"resourceClaims": {"a": 1}}
    ),
    "unbound policy": build_bound_policy(JOBS_RULE)[0],
    "auditing policy": build_bound_policy(JOBS_RULE, ("Warn", "Audit")),
    "policy on ingresses": build_bound_policy(build_rule("networking.k8s.io", "*")),
    "policy on exec": build_bound_policy(build_rule("", "pods/exec", "*")),
    "policy on namespace deletion": build_bound_policy(build_rule("", "namespaces", "DELETE")),
    "binding that narrows": build_bound_policy(build_rule("*", "*"), resourceRules=[build_rule("", "secrets")]),
    "binding that excludes": build_bound_policy(JOBS_RULE, excludeResourceRules=[JOBS_RULE]),
    "Kueue's policy": build_bound_policy(build_rule("*", "*"), (), "Mutating", "kueue-clear-nominated-cluster-names"),
    "Kueue's webhooks": build_webhooks("mpod.kb.io", "mclusterqueue.kb.io"),
    "Trainer's webhooks": build_webhooks("validator.trainjob.trainer.kubeflow.org", rule=build_rule("*", "trainjobs")),
    "certificate webhook": build_webhooks("webhook.cert-manager.io", rule=build_rule("cert-manager.io", "*/*")),
    "auditing Kyverno rule": build_kyverno_policy("Pod", validate={"pattern": {"schedulerName": "?*"}}),
    "Kyverno rule on services": build_kyverno_policy("Service", validate={"failureAction": "Enforce"}),
    "Kyverno generation of secrets": build_kyverno_policy("Namespace", generate={"kind": "Secret"}),
    "dry-run constraint": build_constraint("Pod", enforcementAction="dryrun"),
    "constraint on ingresses": build_constraint("Ingress"),
    "other check": build_object(KUEUE_API_VERSION, "AdmissionCheck", spec={"controllerName": "example.com/budget"}),
    "explicit defaults": build_work(
        template=build_template(schedulerName="default-scheduler", resourceClaims=[]),
        managedBy="kubernetes.io/job-controller",
    ),
    "daemon without requests": build_work("DaemonSet"),
    "storage class": build_object("storage.k8s.io/v1", "StorageClass"),
    "malformed webhooks": build_object(
        ADMISSION_API_VERSION, "ValidatingWebhookConfiguration", webhooks=["a", {"rules": 3}]
    ),
}


@pytest.mark.parametrize(("objects", "reason"), UNMODELLED_CASES.values(), ids=UNMODELLED_CASES)
def test_unmodelled_object_is_unsupported(objects, reason, tmp_path):
    with pytest.raises(Unsupported, match=r'mine\.yaml:\d+: \w+ "\w+" could change the result') as raised:
        require_modelled(read_file(save_objects(tmp_path / "mine.yaml", objects)))
    assert reason in str(raised.value).partition("could change the result")[2]


@pytest.mark.parametrize("objects", NO_EFFECT_CASES.values(), ids=NO_EFFECT_CASES)
def test_object_without_effect_is_reported_as_not_loaded(objects, run_steps, directory):
    save_objects(directory / "today/mine.yaml", objects)
    story = run_steps(LOAD_NODES_STEP, LOAD_QUEUES_STEP, SUBMIT_TRIAL_STEP)
    is_loaded = isinstance(objects, dict) and objects["kind"] in ("AdmissionCheck", "Namespace")
    assert [note.startswith("Not loaded from") for note in story.notes] == ([] if is_loaded else [True])


def test_message_includes_field_line_number_and_is_truncated(tmp_path):
    file = save_objects(tmp_path / "mine.yaml", [build_work(managedBy="example.com/other") for _ in range(12)])
    line_number = file.read_text().splitlines().index("  managedBy: example.com/other") + 1
    with pytest.raises(Unsupported, match=rf"mine\.yaml:{line_number}: Job") as raised:
        require_modelled(read_file(file))
    assert str(raised.value).splitlines()[10] == "So could 2 more."
    assert "name only the files to load" in str(raised.value)


def test_policies_are_checked_for_every_kind_of_work():
    assert WORK_KINDS.keys() <= {(group, kind) for group, kinds in POLICY_WORK_KINDS.items() for kind in kinds}


def submit_file(story, path):
    submit_manifest(story, path, None, None)


LOAD_NODES_STEP, LOAD_QUEUES_STEP, SUBMIT_TRIAL_STEP = (
    (load_nodes, "nodes.yaml"),
    (load_objects, "today"),
    (submit_file, "jobs/trial.yaml"),
)


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(ROOT / "features/twin", tmp_path / "features")


@pytest.fixture
def run_steps(directory):
    """Run the planning pass, then the live pass up to each step's first use of the cluster."""

    def run(*steps):
        story = None
        for _ in range(2):
            story = (
                story.create_live_context(None)
                if story
                else create_story(load_profile("local", directory, {}), directory)
            )
            for function, argument in steps:
                with suppress(PlanningInterrupt):
                    function(story, argument)
        return story

    return run


@pytest.mark.parametrize("function", [load_nodes, load_objects, load_configuration, load_snapshot, submit_file])
def test_every_step_that_reads_path_checks_for_unmodelled_objects(function, run_steps, directory):
    save_objects(directory / "snapshot/mine.yaml", build_object("resource.k8s.io/v1", "DeviceTaintRule"))
    with pytest.raises(Unsupported, match="DeviceTaintRule"):
        run_steps((function, "snapshot"))


GPU_TEMPLATE = build_template({"nvidia.com/gpu": 1})
NODE = build_object("v1", "Node", status={"allocatable": {"pods": 1}})
POD_AUTOSCALER = build_object("autoscaling/v2", "HorizontalPodAutoscaler", spec={"scaleTargetRef": {"name": "trial"}})
PLUGIN_NAMESPACE = build_namespace("llm", "scheduler.alpha.kubernetes.io/node-selector", "a=b")


@pytest.mark.parametrize(
    ("api_object", "reason"),
    [
        (NODE, "no step `the nodes in`"),
        (build_work(labels=QUEUE_LABELS), "no step submits it"),
        (build_work("Deployment", template=GPU_TEMPLATE), "no step submits it"),
        (build_cron_job(QUEUE_LABELS), "no step submits it"),
        (
            build_object("sparkoperator.k8s.io/v1beta2", "SparkApplication", metadata={"labels": QUEUE_LABELS}),
            "cannot run that kind",
        ),
        (build_object("rackproof.test/v1", "RunningWork"), "no step `the snapshot in`"),
        (POD_AUTOSCALER, "pod autoscaler"),
        (PLUGIN_NAMESPACE, '"PodNodeSelector" is turned on'),
    ],
)
def test_unloaded_object_that_affects_work_is_unsupported(api_object, reason, run_steps, directory):
    save_objects(directory / "today/mine.yaml", api_object)
    with pytest.raises(Unsupported, match=reason):
        run_steps(LOAD_NODES_STEP, LOAD_QUEUES_STEP, SUBMIT_TRIAL_STEP)


@pytest.mark.parametrize(
    ("api_object", "steps"),
    [
        (NODE, [LOAD_QUEUES_STEP]),
        (build_work(labels=QUEUE_LABELS), [LOAD_NODES_STEP, LOAD_QUEUES_STEP]),
        (
            build_work("Deployment", template=build_template({"cpu": 1})),
            [LOAD_NODES_STEP, LOAD_QUEUES_STEP, SUBMIT_TRIAL_STEP],
        ),
        (build_cron_job({}), [LOAD_NODES_STEP, LOAD_QUEUES_STEP, SUBMIT_TRIAL_STEP]),
        (POD_AUTOSCALER, [LOAD_NODES_STEP, LOAD_QUEUES_STEP, (submit_file, "jobs/pretrain.yaml")]),
    ],
)
def test_unloaded_object_without_effect_produces_note(api_object, steps, run_steps, directory):
    save_objects(directory / "today/mine.yaml", api_object)
    assert any("today/mine.yaml" in note for note in run_steps(*steps).notes)


def test_object_loaded_by_later_step_produces_no_error_or_note(run_steps, directory):
    save_objects(directory / "today/mine.yaml", [NODE, build_work(labels=QUEUE_LABELS)])
    assert run_steps(LOAD_QUEUES_STEP, (load_nodes, "today"), (submit_file, "today/mine.yaml")).notes == []


def test_namespace_annotation_loads_when_later_step_enables_its_plugin(run_steps, directory):
    save_objects(directory / "today/mine.yaml", PLUGIN_NAMESPACE)
    assert (
        run_steps(LOAD_NODES_STEP, LOAD_QUEUES_STEP, (enable_plugins, ["PodNodeSelector"]), SUBMIT_TRIAL_STEP).notes
        == []
    )


def test_unsubmitted_jobs_in_same_directory_produce_notes(run_steps, directory):
    shutil.move(directory / "jobs", directory / "today")
    steps = LOAD_NODES_STEP, LOAD_QUEUES_STEP, (submit_file, "today/jobs/trial.yaml")
    assert any('Job "pretrain"' in note for note in run_steps(*steps).notes)


def test_unsubmitted_queued_deployment_in_same_directory_is_unsupported(run_steps, directory):
    shutil.move(directory / "jobs", directory / "today")
    save_objects(directory / "today/jobs/mine.yaml", build_work("Deployment", labels=QUEUE_LABELS))
    with pytest.raises(Unsupported, match='Deployment "x"'):
        run_steps(LOAD_NODES_STEP, LOAD_QUEUES_STEP, (submit_file, "today/jobs/trial.yaml"))


def test_queues_and_configuration_that_no_step_loads_are_unsupported(run_steps, directory):
    shutil.copy(directory / "nodes.yaml", directory / "today")
    with pytest.raises(Unsupported, match="no step `the Kueue objects in`"):
        run_steps((load_nodes, "today"))
    write_file(
        directory / "jobs/trial.yaml", (directory / "jobs/trial.yaml").read_text() + "---\n" + KUEUE_CONFIGURATION
    )
    with pytest.raises(Unsupported, match="no step `the Kueue configuration in`"):
        run_steps(LOAD_QUEUES_STEP, LOAD_NODES_STEP, SUBMIT_TRIAL_STEP)


@pytest.mark.parametrize(
    ("api_object", "reason"),
    [
        (build_work("ReplicaSet"), "cannot run that kind"),
        ({**build_work(), "apiVersion": "v1"}, "cannot run that kind"),
        (build_work("StatefulSet", volumeClaimTemplates=[{"spec": {}}]), "none from a template"),
    ],
)
def test_manifest_is_never_partially_submitted(api_object, reason, run_steps, directory):
    save_objects(directory / "mine.yaml", [build_work(name="first"), api_object])
    with pytest.raises(Unsupported, match=reason):
        run_steps(LOAD_NODES_STEP, LOAD_QUEUES_STEP, (submit_file, "mine.yaml"))


@pytest.mark.extra
def test_causes_detected_only_at_runtime_are_unsupported(directory, tmp_path):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    tolerations = [{"operator": "Exists"}]
    template = build_template({"nvidia.com/gpu": 4}, volumes=volumes, tolerations=tolerations)
    for mode in ("ReadWriteOnce", "ReadWriteMany"):
        spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
        claim = build_object("v1", "PersistentVolumeClaim", "data", spec=spec)
        save_objects(directory / f"{mode}.yaml", [claim, build_work(template=template, parallelism=2)])
    save_objects(directory / "yunikorn.yaml", build_work(template=build_template(schedulerName="yunikorn")))
    feature = """
        Feature: Unmodelled
          Scenario Outline: <name>
            Given the nodes in "nodes.yaml"
            When the manifest "<name>.yaml" is submitted
            Then "x" runs

            Examples:
              | name          |
              | ReadWriteOnce |
              | ReadWriteMany |
              | yunikorn      |
    """
    run = run_feature(tmp_path, feature, "--jobs", "1")
    names = {name.split()[0]: name for name in run.outcomes}
    outcomes = {short_name: run.outcomes[name] for short_name, name in names.items()}
    assert outcomes == {"ReadWriteOnce": "unsupported", "ReadWriteMany": "passed", "yunikorn": "unsupported"}, (
        run.output
    )
    assert "mount it at once" in run.get_message(names["ReadWriteOnce"])
    assert "@needs:yunikorn" in run.get_message(names["yunikorn"])
