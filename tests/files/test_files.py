"""Parsing and validation of users' files in all common formats."""

import json
import time

import pytest
import yaml
from harness import ROOT, create_project, run_rackproof, write_file
from hypothesis import given
from hypothesis import strategies as st

from rackproof.errors import Mistake, Unsupported
from rackproof.files import extraction, snapshot, snapshot_directory
from rackproof.files.contents import read_contents
from rackproof.files.documents import Document, read_file
from rackproof.files.limits import MAX_INPUT_BYTES
from rackproof.files.normalization import normalize_document
from rackproof.files.yaml_text import read_yaml
from rackproof.kube.pod_resources import compute_pod_requests
from rackproof.schedulers.registry import create_story
from rackproof.targets.profile import load_profile
from rackproof.twin.applier import load_objects
from rackproof.twin.base import build_rejection_error

FLAVOR = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "ResourceFlavor", "metadata": {"name": "h100"}}
QUOTA = {"name": "h100", "resources": [{"name": "cpu", "nominalQuota": 1000}]}
QUEUE = {
    **FLAVOR,
    "kind": "ClusterQueue",
    "spec": {"resourceGroups": [{"coveredResources": ["cpu"], "flavors": [QUOTA]}]},
}
CANONICAL_YAML = yaml.dump_all(json.loads(json.dumps([FLAVOR, QUEUE])), sort_keys=False)
SERVER_SET_METADATA = {
    "uid": "1",
    "resourceVersion": "7",
    "managedFields": [{}],
    "finalizers": ["kueue.x-k8s.io/in-use"],
}
NODE = "apiVersion: v1\nkind: Node\nmetadata:\n  name: a\nstatus:\n  allocatable: {cpu: 4, memory: 1Gi, pods: 110}\n"
CONFIGURATION = "apiVersion: config.kueue.x-k8s.io/v1beta1\nkind: Configuration\n"

FILE_VARIANTS = {
    "any order.yaml": yaml.dump_all([QUEUE, FLAVOR]),
    "list.yml": yaml.dump({"apiVersion": "v1", "kind": "List", "items": [FLAVOR, QUEUE]}),
    "list.json": json.dumps({"kind": "List", "items": [FLAVOR, QUEUE]}, indent="\t"),
    "array.json": json.dumps([FLAVOR, QUEUE]),
    "lines.json": f"{json.dumps(FLAVOR)}\n{json.dumps(QUEUE)}\n",
    "json in yaml.yaml": f"{json.dumps(FLAVOR)}\n---\n{json.dumps(QUEUE)}\n",
    "helm.yaml": "---\n# Source: a.yaml\n---\n\n---\n" + CANONICAL_YAML + "---\n{}\n...\n",
    "windows.yaml": ("\ufeff" + CANONICAL_YAML).replace("\n", "\r\n"),
    "powershell.yaml": CANONICAL_YAML.encode("utf-16"),
    "twice.yaml": f"{CANONICAL_YAML}---\n{CANONICAL_YAML}",
    "exponent.yaml": CANONICAL_YAML.replace("1000", "1e3"),
    "fraction.json": json.dumps([FLAVOR, QUEUE]).replace("1000", "1000.0"),
    "empty values.yaml": CANONICAL_YAML.replace("metadata:", "status:\nmetadata:\n  labels:"),
    "kustomized.yaml": CANONICAL_YAML.replace("metadata:", "metadata:\n  namespace: kueue-system"),
    "anchors.yaml": CANONICAL_YAML.replace("metadata:\n  name: h100\nspec", "metadata: &m\n  name: h100\nspec").replace(
        "- name: h100", "- <<: *m"
    ),
    "kubectl.yaml": yaml.dump_all(
        {**body, "metadata": body["metadata"] | SERVER_SET_METADATA, "status": {"x": 1}} for body in (FLAVOR, QUEUE)
    ),
}
INVALID_FILES = {
    "tab": (CANONICAL_YAML.replace("  name: h100", "\tname: h100", 1), 4, "spaces, not tabs"),
    "no separator": (CANONICAL_YAML.replace("---\n", ""), 5, "Is a `---` missing"),
    "template": (CANONICAL_YAML.replace("1000", "{{ .Values.cpus }}"), 18, "render it first"),
    "placeholder in an amount": (CANONICAL_YAML.replace("1000", "${CPUS}"), 18, "${CPUS} in ClusterQueue"),
    "placeholder in a name": (CANONICAL_YAML.replace("h100", "gpu-${MODEL}", 1), 4, "${MODEL}"),
    "placeholder in a label": (NODE.replace("name: a", "name: a\n  labels:\n    pool: $POOL"), 6, "$POOL"),
    "no amount": (CANONICAL_YAML.replace("1000", "16GB"), 18, '"16GB" is not an amount'),
    "truth for a label": (NODE.replace("name: a", "name: a\n  labels:\n    spot: y"), 6, "Put it in quotes"),
    "misspelt kind": (CANONICAL_YAML.replace("ClusterQueue", "Clusterqueue"), 7, 'Did you mean "ClusterQueue"'),
    "kind in small letters": (NODE.replace("Node", "node"), 2, 'Did you mean "Node"'),
    "pasted from a page": (CANONICAL_YAML.replace("kind: ", "kind:\xa0", 1), 3, "no-break space"),
    "misspelt group": (CANONICAL_YAML.replace("x-k8s", "k8s", 1), 1, "kueue.x-k8s.io/v1beta2"),
    "no kind": ("replicas: 3\n", 1, "not a Kubernetes object"),
    "kubectl's table": ("NAME   STATUS\na      Ready\n", 1, "not a Kubernetes object"),
    "defined in two ways": (
        f"{CANONICAL_YAML}---\n{CANONICAL_YAML.replace('1000', '1')}",
        25,
        "defined differently at",
    ),
    "latin-1": (("\n# é\n" + CANONICAL_YAML).encode("latin-1"), 2, "not UTF-8"),
    "no room": (NODE.replace(", pods: 110", ""), 6, "lacks `pods`"),
    "unknown anchor": ("a:\n  b: *c\n", 2, "no complete anchor"),
    "alias to itself": ("a: &a [*a]\n", 1, "no complete anchor"),
    "deep": ("a: " + "[" * 200 + "]" * 200, 1, "nested more than 100"),
    "unknown setting": (CONFIGURATION + "fairsharing: {}\n", 3, 'Did you mean "fairSharing"'),
    "later format": ("apiVersion: rackproof.test/v1\nkind: Snapshot\nformat: 99\n", 3, "has the format 99"),
    "snapshot versions": ("apiVersion: rackproof.test/v1\nkind: Snapshot\nformat: 2\nversions: [1]\n", 4, "versions"),
    "nested setting": (CONFIGURATION + "resources:\n  transformations:\n  - inputs: a\n", 5, 'Did you mean "input"'),
    "misspelt gate": (CONFIGURATION + "featureGates:\n  PartialAdmision: true\n", 4, 'mean "PartialAdmission"'),
    "gate value": (CONFIGURATION + "featureGates:\n  PartialAdmission: 'off'\n", 4, "must be true or false"),
    "misspelt framework": (CONFIGURATION + "integrations:\n  frameworks: [batch/jobs]\n", 4, 'mean "batch/job"'),
    "enable in v1beta2": (
        CONFIGURATION.replace("beta1", "beta2") + "fairSharing: {enable: true}\n",
        3,
        "only in v1beta1",
    ),
    "configuration in lowercase": (CONFIGURATION.replace("Conf", "conf"), 2, 'Did you mean "Configuration"'),
    "null key": ("a:\n  ~: 1\n", 2, "cannot be null"),
    "infinity": ("a:\n  b: .inf\n", 2, "no infinity"),
    "keys equal after conversion": ("a:\n  on: 1\n  yes: 2\n", 3, '"true" is set a second time'),
    "value that contradicts its tag": ("a: !!int many\n", 1, "not a valid !!int"),
}


def write_raw_file(file, content):
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


@pytest.mark.parametrize("name", FILE_VARIANTS)
def test_file_variants_parse_to_same_objects(name, tmp_path):
    assert [
        document.body
        for document in read_contents(write_raw_file(tmp_path / name, FILE_VARIANTS[name])).setup_documents
    ] == [FLAVOR, QUEUE]


@pytest.mark.parametrize("name", INVALID_FILES)
def test_invalid_file_is_reported_with_path_line_and_cause(name, tmp_path):
    content, line, cause = INVALID_FILES[name]
    with pytest.raises(Mistake) as raised:
        read_contents(write_raw_file(tmp_path / "mine.yaml", content))
    assert f"mine.yaml:{line}: " in str(raised.value)
    assert cause in str(raised.value)


@pytest.mark.parametrize("written", ["1000,", '1000, "name": "memory"', '"${CPUS}"'])
def test_invalid_json_is_reported_with_line(written, tmp_path):
    text = json.dumps({"items": [FLAVOR, QUEUE]}, indent=1)
    line = text[: text.index("1000")].count("\n") + 1 + written.endswith(",")
    with pytest.raises(Mistake, match=rf"mine\.json:({line}|{line - 1}): "):
        read_contents(write_raw_file(tmp_path / "mine.json", text.replace("1000", written)))


def test_directory_with_symlink_cycle_is_read_once(tmp_path):
    write_file(tmp_path / "a/flavor.YML", yaml.dump(FLAVOR))
    write_file(tmp_path / "queue.json", json.dumps(QUEUE))
    write_file(tmp_path / "README.md", "not: [yaml")
    write_file(tmp_path / ".github/ci.yaml", "on: push")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert [document.body for document in read_contents(tmp_path).setup_documents] == [FLAVOR, QUEUE]


@pytest.mark.extra
def test_kustomization_is_built(tmp_path):
    write_file(tmp_path / "base/all.yaml", CANONICAL_YAML)
    write_file(tmp_path / "base/kustomization.yaml", "resources: [all.yaml]")
    write_file(tmp_path / "live/unlisted.yaml", NODE)
    write_file(tmp_path / "live/kustomization.yaml", "resources: [../base]\nnamePrefix: live-\n")
    contents = read_contents(tmp_path / "live")
    assert ([document.name for document in contents.setup_documents], contents.nodes) == (
        ["live-h100", "live-h100"],
        [],
    )


def test_oversized_input_is_rejected_quickly(tmp_path):
    alias_bomb = "a0: &a0 [x, x]\n" + "".join(
        f"a{index}: &a{index} [*a{index - 1}, *a{index - 1}]\n" for index in range(1, 60)
    )
    with (tmp_path / "huge.yaml").open("wb") as oversized_file:
        oversized_file.truncate(MAX_INPUT_BYTES + 1)
    start_time = time.process_time()
    with pytest.raises(Mistake, match="more than 1,000,000 values"):
        read_contents(write_raw_file(tmp_path / "bomb.yaml", alias_bomb))
    with pytest.raises(Mistake, match="more than the 200 MB"):
        read_contents(tmp_path / "huge.yaml")
    assert time.process_time() - start_time < 1


def test_plain_scalars_match_kubectl():
    text = "[y, Off, 010, 0x10, 1_000, 1e3, 0.5, 1:30, 2026-01-01, 1.2.3, '7', !!str 8, ~, =]"
    expected = [True, False, 8, 16, 1000, 1000, 0.5, "1:30", "2026-01-01", "1.2.3", "7", "8", None, "="]
    assert list(map(repr, read_yaml(text)[0])) == list(map(repr, expected))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{a: 1, <<: {a: 2}}", {"a": 2}),
        ("{<<: {a: 2}, a: 1}", {"a": 1}),
        ("{<<: [{a: 1}, {a: 2, b: 3}]}", {"a": 1, "b": 3}),
        ("{<<: {a: 1}, <<: {a: 2}}", {"a": 2}),
        ("{'<<': {a: 1}}", {"<<": {"a": 1}}),
        ("{on: a, 'on': b, No: c, 010: d, 0X1f: e}", {"true": "a", "on": "b", "false": "c", "8": "d", "31": "e"}),
        ("{1.10: a, 2.0: b, 1e6: c, 3.14159265: d}", {"1.1": "a", "2": "b", "1e+06": "c", "3.1415927": "d"}),
        ("{a: &name b, *name : c}", {"a": "b", "b": "c"}),
        ("{a: !!int '5', b: !!bool 'yes', c: !!binary aGk=, d: ._5}", {"a": 5, "b": True, "c": "hi", "d": "._5"}),
    ],
)
def test_merges_keys_and_tags_match_kubectl(text, expected):
    assert read_yaml(text) == [expected]


def build_document(api_version, kind, spec):
    body = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, "spec": yaml.safe_load(spec)}
    return Document(body, ROOT / "a.yaml", None)


KUEUE, APP_WRAPPER = "kueue.x-k8s.io/v1beta2", ("workload.codeflare.dev/v1beta2", "AppWrapper")
BAD_POD = "{spec: {containers: [{resources: {limits: {memory: 16GB}}}]}}"
BAD_JOB = f"{{apiVersion: batch/v1, kind: Job, spec: {{template: {BAD_POD}}}}}"


@pytest.mark.parametrize(
    ("api_version", "kind", "spec"),
    [
        (
            KUEUE,
            "ProvisioningRequestConfig",
            "podSetUpdates: {nodeSelector: [{key: a, valueFromProvisioningClassDetail: b}]}",
        ),
        ("ray.io/v1", "RayJob", "metadata: {labels: a, nominalQuota: b, path: $HOME}"),
        ("ray.io/v1", "RayJob", "clusterSelector: {nodeSelector: a, lendingLimit: b}"),
        ("ray.io/v1", "RayCluster", "workerGroupSpecs: [{resources: {labels: '1', matchLabels: '2'}}]"),
        ("v1", "Pod", "containers: [{resources: {limits: {labels: 1}}}]"),
        (*APP_WRAPPER, "components: [{template: {apiVersion: v1, kind: ConfigMap, data: {labels: a, run: $HOME}}}]"),
        (*APP_WRAPPER, "components: [{template: {apiVersion: a.b/v1, kind: C, spec: {max: {a: b}, labels: [a]}}}]"),
    ],
)
def test_valid_field_is_not_rejected_for_its_name(api_version, kind, spec):
    document = build_document(api_version, kind, spec)
    assert normalize_document(document).body == document.body


@pytest.mark.parametrize(
    ("api_version", "kind", "spec", "message"),
    [
        ("batch/v1", "Job", f"template: {BAD_POD}", "16GB"),
        ("batch/v1", "Job", "template: {spec: {nodeSelector: [a]}}", "is a list"),
        ("apps/v1", "Deployment", "selector: {matchLabels: {a: 1}}", "is not text"),
        ("jobset.x-k8s.io/v1alpha2", "JobSet", f"replicatedJobs: [{{template: {BAD_JOB}}}]", "16GB"),
        ("kubeflow.org/v1", "PyTorchJob", f"pytorchReplicaSpecs: {{Worker: {{template: {BAD_POD}}}}}", "16GB"),
        ("ray.io/v1", "RayJob", f"rayClusterSpec: {{workerGroupSpecs: [{{template: {BAD_POD}}}]}}", "16GB"),
        (*APP_WRAPPER, f"components: [{{template: {BAD_JOB}}}]", "16GB"),
        ("v1", "LimitRange", "limits: [{default: {memory: 16GB}}]", "16GB"),
        ("v1", "ResourceQuota", "hard: {image: 16GB}", "16GB"),
        (KUEUE, "AdmissionCheck", "parameters: {name: '${CONFIG}'}", "has not been filled in"),
    ],
)
def test_invalid_field_is_rejected_at_its_path(api_version, kind, spec, message):
    with pytest.raises(Mistake, match=message):
        normalize_document(build_document(api_version, kind, spec))


@given(st.dictionaries(st.text(min_size=1), st.text() | st.from_regex(r"[-+.0-9exoyn_:]{1,5}", fullmatch=True)))
def test_snapshot_strings_round_trip(tmp_path_factory, labels):
    directory, api_object = tmp_path_factory.mktemp("written"), {"kind": "Node", "labels": labels}
    snapshot_directory.write_snapshot(snapshot.Snapshot({"nodes.yaml": [api_object]}), directory)
    assert [document.body for document in read_file(directory / "nodes.yaml")] == [api_object]


def test_node_dump_without_kinds_drops_host_fields_and_daemon_requests(tmp_path):
    node = {
        "metadata": {"name": "a", "uid": "1", "annotations": {"rackproof.test/taken-by-daemons": '{"cpu": "250m"}'}},
        "spec": {"podCIDR": "192.0.2.0/24", "unschedulable": True},
        "status": {
            "capacity": {"cpu": "4", "pods": "9"},
            "addresses": [{"address": "192.0.2.1"}],
            "conditions": [{"type": "Ready", "status": "Unknown", "message": "silent"}],
        },
    }
    [document] = read_contents(write_raw_file(tmp_path / "nodes.json", json.dumps({"items": [node]}))).nodes
    assert (document.body["metadata"], document.body["spec"]) == ({"name": "a"}, {"unschedulable": True})
    assert document.body["status"] == {
        "capacity": {"cpu": "4", "pods": "9"},
        "allocatable": {"cpu": "3.750", "pods": "9"},
        "conditions": [{"type": "Ready", "status": "Unknown"}],
    }


def test_chart_yields_configuration_and_gates_without_lab_managed_keys(tmp_path):
    configuration_text = (
        CONFIGURATION + "webhook: {port: 1}\nfairSharing: {enable: false}\nwaitForPodsReady: {enable: true}\n"
    )
    manager = {"template": {"spec": {"containers": [{"args": ["--feature-gates=A=true,B=false"]}]}}}
    chart = [
        {"apiVersion": "v1", "kind": "ConfigMap", "data": {"controller_manager_config.yaml": configuration_text}},
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "kueue-controller-manager"},
            "spec": manager,
        },
    ]
    assert read_contents(
        write_raw_file(tmp_path / "chart.yaml", yaml.dump_all(chart))
    ).settings.effective_configuration == {
        "integrations": {"frameworks": ["batch/job"]},
        "waitForPodsReady": {"timeout": "5m", "blockAdmission": True},
        "featureGates": {"A": True, "B": False},
    }


def test_pod_requests_match_scheduler_calculation():
    def build_container(cpu, **fields):
        return {"resources": {"requests": {"cpu": cpu}}, **fields}

    def sum_requests(**spec):
        return extraction.format_quantities(
            compute_pod_requests({"spec": {"containers": [build_container("1"), build_container("1")], **spec}})
        )

    sidecar = build_container("500m", restartPolicy="Always")
    assert sum_requests(initContainers=[sidecar, build_container("1")]) == {"cpu": "2.5"}
    assert sum_requests(initContainers=[sidecar, build_container("3")], overhead={"cpu": "100m"}) == {"cpu": "3.6"}
    assert sum_requests(initContainers=[build_container("3"), sidecar]) == {"cpu": "3"}
    assert sum_requests(**build_container("10")) == {"cpu": "10"}


def test_user_files_are_loaded_only_into_lab(tmp_path):
    profile = load_profile("local", tmp_path, {}).model_copy(update={"target": "existing"})
    with pytest.raises(Unsupported, match="only into the lab"):
        load_objects(create_story(profile, ROOT).create_live_context(None), "features/twin/today")


@pytest.mark.parametrize(
    ("explanation", "line"),
    [
        ('strict decoding error: unknown field "spec.resourceGroups[0].flavors"', 14),
        ("failed to create typed patch object (/a; b): .spec.resourceGroups: field not declared in schema", 11),
        ('ClusterQueue "h100" is invalid: spec: Invalid value', 10),
        ("something else", 6),
    ],
)
def test_rejection_error_points_to_invalid_field(explanation, line, tmp_path):
    [_, queue] = read_contents(write_raw_file(tmp_path / "mine.yaml", CANONICAL_YAML)).setup_documents
    assert f"mine.yaml:{line}: " in str(build_rejection_error(queue, explanation))


def test_check_reports_file_errors_and_unloaded_objects(tmp_path):
    examples = ROOT / "features/twin"
    job = (examples / "jobs/trial.yaml").read_text() + "          args: ['${RANK}']\n"
    write_file(tmp_path / "features/job.yaml", job + "---\n{apiVersion: v1, kind: Service, metadata: {name: ranks}}\n")
    node_json = json.dumps(yaml.safe_load(NODE) | {"metadata": {"name": "#"}})
    write_file(
        tmp_path / "features/many.json", "\n".join(node_json.replace("#", f"n{index}") for index in range(20_001))
    )
    steps = {
        'Given the nodes in "jobs.yaml"': 'Did you mean "job.yaml"?',
        'Given the nodes in "many.json"': "That makes 20,006 nodes",
        'Given racks are labeled "example.com/rak"': 'Did you mean "example.com/rack"?',
        'Given the snapshot in "job.yaml"': "is not a snapshot",
        'Given the admission plugin "ExtendedResourceTolerations" is turned on': 'mean "ExtendedResourceToleration"?',
        'When the manifest "job.yaml" is submitted\nAnd the manifest "job.yaml" is submitted': "is taken",
        'When the manifest "job.yaml" is submitted in the namespace "A b"': "cannot be the name of a namespace",
        'When the job "a" is submitted to "training" with 1 pod of 1 GPU each': '"llm/training" or "vision/training"',
        f'When the Kueue objects in "{examples}/configuration.yaml" are applied': "cannot be changed",
        "Then the change is accepted": "No step before this one applies a change",
        "Then no running work is evicted": "would prove nothing",
    }
    background = (
        f'Background:\nGiven the nodes in "{examples}/nodes.yaml"\nAnd the Kueue objects in "{examples}/today"\n'
    )
    create_project(tmp_path, "Feature: f\n" + background + "".join(f"Scenario: s\n{step}\n" for step in steps))
    completed = run_rackproof("check", cwd=tmp_path)
    *messages, _ = completed.stdout.splitlines()
    assert len(messages) == len(steps), completed.stdout + completed.stderr
    for message, cause in zip(messages, steps.values(), strict=True):
        assert cause in message
    assert completed.stderr.count('Not loaded from features/job.yaml: Service "ranks"') == 1
