"""`rackproof diff` reports every semantic difference, and no purely syntactic one."""

import json
import shutil
from copy import deepcopy
from decimal import Decimal

import pytest
import yaml
from harness import ROOT, run_rackproof, write_file

from rackproof.files.contents import read_contents
from rackproof.files.field_changes import describe_field_changes
from rackproof.files.file_changes import (
    describe_node_changes,
    describe_setting_changes,
    describe_unloaded_changes,
    describe_unloaded_setting_changes,
)
from rackproof.matchers.views import WorkView
from rackproof.report.redaction import redact_credentials
from rackproof.twin.diff_inputs import read_diff_inputs
from rackproof.twin.outcomes import (
    Comparison,
    JobResult,
    build_outcome,
    format_markdown,
    format_text,
    redact_messages,
)
from rackproof.twin.sample_jobs import build_job_titles

KUEUE_API = "kueue.x-k8s.io/v1beta2"
GPU = "nvidia.com/gpu"
SNAPSHOT_HEADER = {"apiVersion": "rackproof.test/v1", "kind": "Snapshot", "format": 1}


def build_object(kind, name, namespace=None, labels=None, api_version=KUEUE_API, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    metadata = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def build_cluster_queue(name, gpu_quota, flavor_names=("h100",), api_version=KUEUE_API, **spec):
    flavors = [{"name": flavor, "resources": [{"name": GPU, "nominalQuota": gpu_quota}]} for flavor in flavor_names]
    spec = {"namespaceSelector": {}, "resourceGroups": [{"coveredResources": [GPU], "flavors": flavors}], **spec}
    return build_object("ClusterQueue", name, api_version=api_version, spec=spec)


def build_local_queue(namespace, cluster_queue):
    return build_object("LocalQueue", "main", namespace, spec={"clusterQueue": cluster_queue})


def build_node(name, gpu_count=8, **labels):
    return build_object("Node", name, None, labels, "v1", status={"allocatable": {GPU: gpu_count, "pods": 110}})


def build_job(name, namespace, gpu_count=1, queue="main"):
    container = {"name": "main", "image": "x", "resources": {"limits": {GPU: gpu_count}}}
    spec = {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}
    return build_object("Job", name, namespace, queue and {"kueue.x-k8s.io/queue-name": queue}, "batch/v1", spec=spec)


def build_resource_quota(namespace, gpu_limit):
    return build_object("ResourceQuota", "gpus", namespace, None, "v1", spec={"hard": {f"requests.{GPU}": gpu_limit}})


def build_configuration(**settings):
    return {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration", **settings}


def write_objects(file, *objects):
    return write_file(file, yaml.dump_all(map(deepcopy, objects)))


def load_objects(file, *objects):
    return read_contents(write_objects(file, *objects))


def run_diff(directory, old_objects, new_objects, jobs, *arguments):
    write_objects(directory / "nodes.yaml", build_node("a1"))
    write_objects(directory / "old/objects.yaml", *old_objects)
    write_objects(directory / "new/objects.yaml", *new_objects)
    if jobs:
        write_file(directory / "jobs/all.json", json.dumps({"kind": "List", "items": jobs}))
    return run_rackproof("diff", "old", "new", "--exit-code", *arguments, cwd=directory)


def parse_sections(output):
    blocks = [block.splitlines() for block in output.split("\n\n")]
    return {title: sorted(line.strip() for line in lines) for title, *lines in blocks}


FLAVOR = build_object("ResourceFlavor", "h100")
QUEUES = [FLAVOR, build_cluster_queue("research", 8), build_local_queue("llm", "research")]
EXPORTER = build_object("Deployment", "exporter", api_version="apps/v1", spec={"template": {}})


@pytest.mark.parametrize(
    ("kind", "old_spec", "new_spec", "expected"),
    [
        ("ClusterQueue", "{}", "{fairSharing: {weight: 500m}}", "fairSharing.weight: 1 -> 500m"),
        ("ClusterQueue", "{namespaceSelector: {}}", "{}", "namespaceSelector: all namespaces -> unset"),
        ("ClusterQueue", "{}", "{laterField: {limit: 0}}", "laterField.limit: changed"),
        (
            "ResourceFlavor",
            "{nodeLabels: {weight: '1'}}",
            "{nodeLabels: {weight: '1.0'}}",
            "nodeLabels.weight: 1 -> 1.0",
        ),
        (
            "Topology",
            "{levels: [{nodeLabel: a}, {nodeLabel: b}]}",
            "{levels: [{nodeLabel: b}, {nodeLabel: a}]}",
            "levels: [a, b] -> [b, a]",
        ),
        (
            "LimitRange",
            "{limits: [{type: Pod, max: {cpu: 1}}, {type: Container, max: {cpu: 2}}]}",
            "{limits: [{type: Container, max: {cpu: 3}}, {type: Pod, max: {cpu: 1000m}}]}",
            "limits.Container.max.cpu: 2 -> 3",
        ),
        ("TrainingRuntime", "{env: [{value: secret}]}", "{env: [{value: other}]}", "env.0.value: changed"),
        ("ProvisioningRequestConfig", "{}", "{parameters: {key: secret}}", "parameters.key: changed"),
        ("TrainingRuntime", "{}", "{mlPolicy: {numNodes: 2}}", "mlPolicy.numNodes: unset -> 2"),
        (
            "TrainingRuntime",
            "{}",
            "{template: {metadata: {annotations: {key: secret}}}}",
            "template.metadata.annotations.key: changed",
        ),
        (
            "TrainingRuntime",
            "{}",
            "{containers: [{readinessProbe: {httpGet: {httpHeaders: [{value: secret}]}}}]}",
            "containers.0.readinessProbe.httpGet.httpHeaders.0.value: changed",
        ),
    ],
)
def test_field_change_is_described(kind, old_spec, new_spec, expected):
    api_version = {"LimitRange": "v1", "TrainingRuntime": "trainer.kubeflow.org/v1alpha1"}.get(kind, KUEUE_API)
    old_object, new_object = (
        build_object(kind, "x", api_version=api_version, spec=yaml.safe_load(spec)) for spec in (old_spec, new_spec)
    )
    assert describe_field_changes(old_object, new_object) == [expected]


@pytest.mark.parametrize(
    ("old_spec", "new_spec"),
    [
        ("{}", "{fairSharing: {weight: 1000m}, nodeLabels: {}, tolerations: []}"),
        ("{tolerations: [{key: a}, {key: b}]}", "{tolerations: [{key: b, operator: Equal}, {key: a, value: ''}]}"),
        (
            "{namespaceSelector: {matchLabels: {team: a}}}",
            "{namespaceSelector: {matchExpressions: [{key: team, operator: In, values: [a]}]}}",
        ),
        ("{hard: {memory: 1Gi}, scopes: [a, b]}", "{hard: {memory: 1024Mi}, scopes: [b, a]}"),
    ],
)
def test_equivalent_syntax_is_no_change(old_spec, new_spec):
    old_object = build_object("ClusterQueue", "x", spec=yaml.safe_load(old_spec))
    new_object = build_object("ClusterQueue", "x", labels={"chart": "1.2"}, spec=yaml.safe_load(new_spec))
    assert describe_field_changes(old_object, new_object) == []


def test_flavor_order_and_zero_borrowing_limit_are_changes():
    old_queue, new_queue = build_cluster_queue("x", 8, ["a", "b"]), build_cluster_queue("x", "8000m", ["b", "a"])
    new_queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["borrowingLimit"] = 0
    assert describe_field_changes(old_queue, new_queue) == [
        f"flavors for {GPU}: [a, b] -> [b, a]",
        f"borrowingLimit of {GPU} in flavor b: unset -> 0",
    ]


def test_setting_changes_include_gates_plugins_and_empty_sections(tmp_path):
    old_configuration = build_configuration(waitForPodsReady={"timeout": "5m"})
    new_configuration = build_configuration(
        waitForPodsReady={"timeout": "300s", "blockAdmission": False},
        manageJobsWithoutQueueName=False,
        fairSharing={},
        featureGates={"PartialAdmission": False},
    )
    old = load_objects(tmp_path / "old.yaml", old_configuration, SNAPSHOT_HEADER)
    new_header = SNAPSHOT_HEADER | {"admissionPlugins": ["PodNodeSelector"]}
    assert sorted(
        describe_setting_changes(old, load_objects(tmp_path / "new.yaml", new_configuration, new_header))
    ) == [
        "Control plane: admissionPlugins: unset -> [PodNodeSelector]",
        "Kueue's configuration: fairSharing: unset -> {}",
        "Kueue's configuration: featureGates.PartialAdmission: unset -> false",
    ]


def test_setting_overridden_by_lab_is_compared_inside_config_map(tmp_path):
    old = load_objects(tmp_path / "old.yaml", build_configuration(clientConnection={"qps": 50}))
    data = {"controller_manager_config.yaml": yaml.dump(build_configuration(clientConnection={"qps": 5}))}
    new = load_objects(tmp_path / "new.yaml", build_object("ConfigMap", "config", api_version="v1", data=data))
    assert describe_unloaded_setting_changes(old, new) == ["Kueue's configuration: changed in clientConnection.qps"]


def build_kueue_installation(replicas=1, args=("--config=/config.yaml",), config_map_name="config", **settings):
    spec = {"replicas": replicas, "template": {"spec": {"containers": [{"name": "manager", "args": list(args)}]}}}
    data = {"controller_manager_config.yaml": yaml.dump(build_configuration(**settings))}
    return [
        build_object("ConfigMap", config_map_name, api_version="v1", data=data),
        build_object("Deployment", "kueue-controller-manager", api_version="apps/v1", spec=spec),
    ]


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"replicas": 0}, ['Deployment "kueue-controller-manager": changed in spec.replicas']),
        ({"args": []}, ['Deployment "kueue-controller-manager": changed in spec.template.spec.containers.0.args']),
        ({"config_map_name": "other"}, ['ConfigMap "config": changed in metadata.name']),
        ({"args": ["--feature-gates", "PartialAdmission=false", "--config=/config.yaml"], "fairSharing": {}}, []),
    ],
)
def test_unmodelled_fields_of_kueue_installation_are_compared(tmp_path, overrides, expected):
    old = load_objects(tmp_path / "old.yaml", *build_kueue_installation())
    new = load_objects(tmp_path / "new.yaml", *build_kueue_installation(**overrides))
    assert describe_unloaded_setting_changes(old, new) == expected


def test_added_kueue_deployment_is_a_change(tmp_path):
    old = load_objects(tmp_path / "old.yaml", build_kueue_installation()[0])
    new = load_objects(tmp_path / "new.yaml", *build_kueue_installation(replicas=0))
    assert describe_unloaded_setting_changes(old, new) == ['Deployment "kueue-controller-manager": added']


def test_nodes_with_same_change_share_one_line(tmp_path):
    old = load_objects(tmp_path / "old.yaml", *map(build_node, ["a", "b", "c"]), build_node("d", rack="r1"))
    new = load_objects(tmp_path / "new.yaml", build_node("a", 4), build_node("b", 4), build_node("d", rack="r2"))
    assert describe_node_changes(old.nodes, new.nodes) == [
        f'2 Nodes "a", "b": allocatable.{GPU}: 8 -> 4',
        'Node "c": removed',
        'Node "d": labels.rack: r1 -> r2',
    ]


def test_unloaded_object_change_omits_values(tmp_path):
    old, new = (
        load_objects(tmp_path / f"{token}.yaml", build_object("Secret", "x", api_version="v1", data={"token": token}))
        for token in ("first", "second")
    )
    assert describe_unloaded_changes(old.other_documents, new.other_documents) == ['Secret "x": changed in data.token']


def test_default_jobs_come_from_all_three_paths_without_unqueued_services(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old_path = write_objects(tmp_path / "old.yaml", *QUEUES, build_job("both", "llm"), build_job("old", "llm"))
    new_path = write_objects(tmp_path / "new.yaml", *QUEUES, build_job("both", "llm"), EXPORTER)
    write_objects(tmp_path / "jobs/train.yaml", build_job("train", "llm"))
    write_objects(tmp_path / "nodes.yaml", build_node("a1"))
    inputs = read_diff_inputs(old_path, new_path, [], None, prune=True, kueue_version="0.19")
    assert build_job_titles(inputs.jobs) == ["both (new.yaml)", "old (old.yaml)", "train (jobs/train.yaml)"]
    assert list(map(str, inputs.unloaded_documents)) == ['Deployment "exporter"']


def test_jobs_with_equal_names_on_one_line_get_distinct_titles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_objects(tmp_path / "queues.yaml", *QUEUES, build_node("a1"))
    jobs = [build_job("train", "llm"), build_job("train", "vision"), build_job("train", "vision")]
    job_path = write_file(tmp_path / "jobs/all.json", json.dumps(jobs))
    assert build_job_titles(
        read_diff_inputs(path, path, [job_path, job_path.parent], None, prune=True, kueue_version="0.19").jobs
    ) == [
        "llm/train (jobs/all.json)",
        "vision/train (jobs/all.json:1)",
        "vision/train (jobs/all.json:1), number 2",
    ]


def test_nodes_in_new_do_not_replace_default_node_file_of_old(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_objects(tmp_path / "nodes.yaml", build_node("current"))
    old_path = write_objects(tmp_path / "old.yaml", *QUEUES)
    new_path = write_objects(tmp_path / "new.yaml", *QUEUES, build_node("proposed"))
    inputs = read_diff_inputs(old_path, new_path, [], None, prune=True, kueue_version="0.19")
    assert [node.name for node in (*inputs.old_nodes, *inputs.new_nodes)] == ["current", "proposed"]


@pytest.mark.parametrize(
    ("old_extras", "new_extras", "prune", "expected_kinds"),
    [
        ([], [], True, ["ResourceQuota", "LocalQueue", "Configuration"]),
        ([SNAPSHOT_HEADER], [SNAPSHOT_HEADER], True, ["ResourceQuota", "LocalQueue", "Configuration"]),
        ([SNAPSHOT_HEADER], [], True, ["LocalQueue"]),
        ([build_node("a1")], [], True, ["LocalQueue"]),
        ([], [], False, []),
    ],
)
def test_missing_objects_are_pruned_unless_new_is_partial(
    tmp_path, monkeypatch, old_extras, new_extras, prune, expected_kinds
):
    monkeypatch.chdir(tmp_path)
    old_objects = [*QUEUES, build_resource_quota("llm", 1), build_configuration(), *old_extras]
    old_path = write_objects(tmp_path / "old.yaml", *old_objects)
    inputs = read_diff_inputs(
        old_path, write_objects(tmp_path / "new.yaml", *QUEUES[:2], *new_extras), [], None, prune, "0.19"
    )
    assert [document.kind for document in filter(inputs.is_pruned, inputs.list_missing_documents())] == expected_kinds


def test_jobs_that_do_not_start_for_different_causes_differ():
    old, new = (build_outcome(WorkView("x", {"main": 1}, diagnostic=cause), []) for cause in ("First.", "Second."))
    comparison = Comparison([JobResult("x", old, new)])
    assert comparison.differs
    for output in (format_text(comparison), format_markdown(comparison)):
        assert "First." in output
        assert "Second." in output


def test_cluster_messages_are_redacted():
    old, new = (build_outcome(WorkView("x", {"main": 1}, diagnostic=f"token={side}secret"), []) for side in "ab")
    comparison = redact_messages(
        Comparison([JobResult("x", old, new)], rejections=["token=secret"]), redact_credentials
    )
    assert comparison.changed_jobs
    assert "secret" not in format_text(comparison)


def test_borrowed_memory_is_formatted_with_suffix():
    view = WorkView("x", {"main": 1}, flavors=[("main", {"memory": "any"})], pending_checks=["budget"])
    outcome = build_outcome(view, [], {"memory": Decimal(3 * 2**30)})
    assert outcome.summary == "waits for the check budget on any, borrowing 3Gi memory"


def test_input_error_exits_with_status_2(tmp_path):
    completed = run_rackproof("diff", "old", "new", "--exit-code", cwd=tmp_path)
    assert (completed.returncode, completed.stdout) == (2, "")
    assert completed.stderr.startswith("There is no file or")


def test_diff_reports_borrowing_inactive_queue_and_one_of_two_jobs_with_equal_names(tmp_path):
    def build_queues(research_quota, serving_quota, speech_flavor):
        return [
            FLAVOR,
            build_cluster_queue("research", research_quota, cohortName="all"),
            build_cluster_queue("serving", serving_quota, cohortName="all"),
            build_cluster_queue("speech", 0, [speech_flavor]),
            build_local_queue("llm", "research"),
            build_local_queue("chat", "serving"),
        ]

    jobs = [build_job("train", "llm", 4), build_job("train", "chat", 2)]
    completed = run_diff(tmp_path, build_queues(6, 2, "h100"), [*build_queues(1, 7, "h1000"), EXPORTER], jobs)
    sections = parse_sections(completed.stdout)
    assert completed.returncode == 1, completed.stderr
    assert sections["llm/train (jobs/all.json)"] == [f"new: runs on h100, borrowing 3 {GPU}", "old: runs on h100"]
    assert f'ClusterQueue "research": nominalQuota of {GPU} in flavor h100: 6 -> 1' in sections["The change sets:"]
    (inactive_queue,) = sections["The change closes:"]
    assert inactive_queue.startswith('ClusterQueue "speech": ')
    assert "h1000" in inactive_queue
    assert sections["The configuration differs."] == ["The outcome changes for 1 of 2 jobs."]


def test_diff_exits_with_0_for_another_api_version_and_explicit_defaults(tmp_path):
    old_queue = build_cluster_queue(
        "research", 1, api_version="kueue.x-k8s.io/v1beta1", cohort="all", flavorFungibility={"whenCanBorrow": "Borrow"}
    )
    new_queue = build_cluster_queue("research", "1000m", cohortName="all", stopPolicy="None", fairSharing={})
    common_objects = [FLAVOR, QUEUES[2], build_cluster_queue("held", 1, stopPolicy="Hold")]
    # The second job starts only if the first one's ResourceQuota usage has been released.
    common_objects.append(build_resource_quota("llm", 1))
    jobs = [build_job("first", "llm"), build_job("second", "llm")]
    completed = run_diff(tmp_path, [*common_objects, old_queue], [*common_objects, new_queue], jobs)
    sections = parse_sections(completed.stdout)
    assert completed.returncode == 0, completed.stdout + completed.stderr
    assert list(sections) == ["GPUs by queue:", "Closed on both sides:", "The configuration is the same."]
    assert sections["The configuration is the same."] == ["The outcome changes for none of 2 jobs."]


def test_diff_without_jobs_reports_rejected_removed_and_unloaded_changes(tmp_path):
    def build_objects(team, priority, cluster_queue):
        return [
            *QUEUES[:2],
            build_local_queue("llm", cluster_queue),
            build_object("Namespace", "llm", None, {"team": team}, "v1"),
            build_object("PriorityClass", "high", api_version="scheduling.k8s.io/v1", value=priority),
            build_object("ConfigMap", "policy", api_version="v1", data={"team": team}),
        ]

    old_objects = [*build_objects("a", 10, "research"), build_resource_quota("llm", 1)]
    old_objects.append(build_object("Namespace", "retired", None, {"team": "c"}, "v1"))
    new_objects = [*build_objects("b", 20, "other"), build_object("WorkloadPriorityClass", "low", value=1)]
    completed = run_diff(tmp_path, old_objects, new_objects, [])
    sections = parse_sections(completed.stdout)
    assert completed.returncode == 1, completed.stderr
    assert sections["The change sets:"] == [
        'LocalQueue "main" in llm: clusterQueue: research -> other (refused)',
        'Namespace "llm": labels.team: a -> b',
        'Namespace "retired": labels.team: c -> unset',
        'PriorityClass "high": value: 10 -> 20 (refused)',
        'WorkloadPriorityClass "low": added',
        'WorkloadPriorityClass "low": value: unset -> 1',
    ]
    assert sections["The change removes:"] == ['Namespace "retired"', 'ResourceQuota "gpus" in llm']
    assert sections["These differ too, and the effect is not tested:"] == ['ConfigMap "policy": changed in data.team']
    assert sections["The configuration differs."] == [
        "No job was tried: name some with --jobs.",
        "The capacity changes for 1 queue.",
    ]


def test_diff_exits_with_2_if_no_job_reaches_its_queue(tmp_path):
    jobs = [build_job("misrouted", "default"), build_job("unqueued", "llm", queue=None)]
    completed = run_diff(tmp_path, QUEUES, QUEUES, jobs)
    assert completed.returncode == 2, completed.stdout + completed.stderr
    assert "misrouted (jobs/all.json) waits because its queue does not exist" in completed.stdout
    assert completed.stdout.endswith("\n\nNo job reaches its queue on either side.\n")


def test_diff_reports_terminating_queue_as_removed(tmp_path):
    shutil.copytree(ROOT / "features/twin/snapshot", tmp_path / "snapshot")
    objects = yaml.safe_load_all((tmp_path / "snapshot/queues.yaml").read_text())
    write_objects(tmp_path / "new.yaml", *(body for body in objects if body["kind"] != "ClusterQueue"))
    completed = run_rackproof("diff", "snapshot", "new.yaml", "--exit-code", "--markdown", cwd=tmp_path)
    assert completed.returncode == 1, completed.stderr
    assert 'The change removes:\n- ClusterQueue "research"' in completed.stdout
    assert 'The change closes:\n- LocalQueue "training" in llm: ' in completed.stdout


def test_diff_reports_fields_that_new_omits_in_another_api_version(tmp_path):
    old_api = "kueue.x-k8s.io/v1beta1"
    common_objects = [FLAVOR, build_object("AdmissionCheck", "budget", spec={"controllerName": "example.com/budget"})]
    old_queues = [
        build_cluster_queue("upgraded", 1, api_version=old_api, cohort="all", admissionChecks=["budget"]),
        build_cluster_queue("downgraded", 1, cohortName="all", stopPolicy="Hold"),
    ]
    new_queues = [build_cluster_queue("upgraded", 1), build_cluster_queue("downgraded", 1, api_version=old_api)]
    legacy_spec = {"admissionChecks": ["budget"], "flavorFungibility": {"whenCanBorrow": "Borrow"}}
    old_queues.append(build_cluster_queue("respelled", 1, api_version=old_api, **legacy_spec))
    new_queues.append(build_cluster_queue("respelled", "1000m", api_version=old_api, **legacy_spec))
    completed = run_diff(tmp_path, [*common_objects, *old_queues], [*common_objects, *new_queues], [])
    sections = parse_sections(completed.stdout)
    assert completed.returncode == 1, completed.stderr
    assert sections["The change sets:"] == [
        'ClusterQueue "downgraded": cohortName: all -> unset',
        'ClusterQueue "downgraded": stopPolicy: Hold -> None',
        'ClusterQueue "upgraded": admissionChecksStrategy.admissionChecks: [{name: budget}] -> unset'
        " (but an apply keeps the old value)",
        'ClusterQueue "upgraded": cohortName: all -> unset',
    ]
    assert sections["The change reopens:"] == ['ClusterQueue "downgraded"']
