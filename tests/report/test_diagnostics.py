"""Reports contain only allowlisted scheduling fields, whatever form a credential has."""

import json
from types import SimpleNamespace

import pytest
import yaml
from harness import run_feature, write_file

from rackproof.kube.allowlist import HIDDEN, filter_object
from rackproof.kube.log_filter import filter_log_line
from rackproof.kube.private_values import PrivateValues
from rackproof.report.diagnostics import _format_event
from rackproof.schedulers.registry import SCHEDULERS

JOB = """
apiVersion: batch/v1
kind: Job
metadata:
  name: trainer
  labels: {kueue.x-k8s.io/queue-name: research, example.com/run: PLANTED-label}
  annotations: {example.com/hook: "https://hooks.example.com/PLANTED-annotation"}
spec:
  template:
    metadata:
      annotations: {example.com/a: PLANTED-template, kueue.x-k8s.io/podset-required-topology: rack}
    spec:
      restartPolicy: Never
      tolerations: [{key: gpu, value: present}]
      containers:
        - name: main
          image: bert
          args: [-p, PLANTED-argument]
          env: [{name: DB, value: PLANTED-variable}, {name: TEAM, value: research}]
          resources: {limits: {cpu: "1"}}
          livenessProbe: {httpGet: {port: 80, path: /PLANTED-path, httpHeaders: [{name: X, value: PLANTED-header}]}}
      volumes: [{name: data, csi: {driver: example.com, volumeAttributes: {a: PLANTED-volume}}}]
"""
FEATURE = """
Feature: Evidence
  Scenario: failed
    Given a queue "research" with a quota of 1 CPU
    And a custom object exists
    When the manifest "job.yaml" is submitted
    Then "trainer" runs

  Scenario: rejected
    Given a queue "research" with a quota of 1 CPU
    When the manifest "invalid.yaml" is submitted
"""
STEPS = """
from behave import given
from rackproof.kube.resources import CONFIG_MAP

@given("a custom object exists")
def create_config_map(context):
    context.story.stage.create(CONFIG_MAP, {"metadata": {"name": "settings"}, "data": {"a": "PLANTED-data"}})
"""


def test_filtered_job_has_only_scheduling_fields():
    job = yaml.safe_load(JOB)
    filtered = filter_object(job)
    assert "PLANTED" not in str(filtered)
    template = filtered["spec"]["template"]
    assert template["metadata"]["annotations"]["kueue.x-k8s.io/podset-required-topology"] == "rack"
    assert template["spec"]["tolerations"] == [{"key": "gpu", "value": "present"}]
    assert template["spec"]["containers"] == [
        {
            "name": "main",
            "image": "bert",
            "env": [{"name": "DB"}, {"name": "TEAM"}],
            "resources": {"limits": {"cpu": "1"}},
        }
    ]
    assert job == yaml.safe_load(JOB)


@pytest.mark.parametrize("kind", ["Job", "Database"])
def test_unlisted_kind_keeps_only_identity_and_conditions_even_when_wrapped(kind):
    identity = {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "db"}}
    condition = {"type": "Ready", "status": "False"}
    status = {"phase": "PLANTED", "conditions": [{**condition, "message": "PLANTED"}]}
    custom = {**identity, "spec": {"name": "PLANTED", "resources": "PLANTED"}, "status": status}
    wrapper = {
        "apiVersion": "workload.codeflare.dev/v1beta2",
        "kind": "AppWrapper",
        "spec": {"components": [{"template": custom}]},
    }
    expected = {**identity, "status": {"conditions": [condition]}}
    assert filter_object(custom) == filter_object(wrapper)["spec"]["components"][0]["template"] == expected


@pytest.mark.parametrize("value", ["correcthorse", 'a "b" & <c>\n\\d\'s é', "https://example.com/x?key=y"])
@pytest.mark.parametrize(
    "quote",
    [str, json.dumps, lambda text: json.dumps(json.dumps(text)), lambda text: text.replace("&", r"\u0026")],
)
def test_echoed_private_value_is_hidden_under_any_quoting(value, quote):
    private_values = PrivateValues()
    private_values.record({"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": value}})
    hidden = private_values.redact(f"Invalid value: {quote(value)}: too long")
    assert hidden.replace('"', "").replace("\\", "") == f"Invalid value: {HIDDEN}: too long"


def test_key_inside_private_value_is_hidden_and_allowlisted_values_stay():
    job, private_values = yaml.safe_load(JOB), PrivateValues()
    job["metadata"]["annotations"]["a"] = "login --with k3y0123456789"
    private_values.record({**job, "status": {"conditions": [{"message": "k3y0123456789"}]}})
    assert private_values.redact("research rejects k3y0123456789") == f"research rejects {HIDDEN}"


@pytest.mark.parametrize(
    ("line", "is_own", "expected_part"),
    [
        ('{"msg":"Updated","workload":{"name":"w"},"object":{"a":"PLANTED"},"extra":"PLANTED"}', True, '{"name":"w"}'),
        ('{"msg":"Updated","workload":{"name":"w","spec":"PLANTED"}}', True, "Updated"),
        ('{"msg":"Failed","error":"Invalid value: core.Pod{A:PLANTED}"}', True, "Invalid value"),
        ('{"msg":"Failed","error":"update failed: PLANTED"}', False, "update failed"),
        ('E0101 10:00:00.0 1 a.go:1] "Failed" pod="n/p" body="PLANTED" spec={"a": name="PLANTED"}', True, 'pod="n/p"'),
        ("W0101 10:00:00.0 1 a.go:1] cannot sync &Pod{A:PLANTED}", True, "cannot sync"),
        ('W0101 10:00:00.0 1 a.go:1] bad value "PLANTED"', False, "bad value"),
        ('2027-01-01T10:00:00Z\tINFO\tadded\t{"pod": "PLANTED"}', True, "added"),
        ("\t  value: PLANTED", True, ""),
        ("\tsigs.k8s.io/kueue/main.go:12 +0x1f", False, "main.go:12"),
    ],
)
def test_log_line_keeps_only_allowlisted_fields(line, is_own, expected_part):
    filtered = filter_log_line(line, is_own)
    assert "PLANTED" not in filtered
    assert expected_part in filtered


@pytest.mark.parametrize(
    ("component", "reason", "expected"),
    [
        ("kubelet", "Unhealthy", HIDDEN),
        ("kubelet", "OutOfcpu", "text"),
        ("default-scheduler", "FailedScheduling", "text"),
        ("kueue-admission", "Pending", "text"),
    ],
)
def test_only_scheduling_events_keep_their_message(component, reason, expected):
    event = {"involvedObject": {}, "source": {"component": component}, "reason": reason, "message": "text"}
    assert _format_event(SimpleNamespace(scheduler_types=SCHEDULERS), event).endswith(f"{reason}: {expected}")


def test_failure_and_rejection_reports_contain_no_private_value(tmp_path):
    job = JOB.replace(", kueue.x-k8s.io/podset-required-topology: rack", "")
    write_file(tmp_path / "features/job.yaml", job.replace('cpu: "1"', 'cpu: "2"'))
    write_file(tmp_path / "features/invalid.yaml", job.replace("PLANTED-label", "PLANTED/in/valid"))
    run = run_feature(tmp_path, FEATURE, "--jobs=1", "--junit", "--junit-directory=reports/junit", steps=STEPS)
    assert run.outcomes == {"failed": "failed", "rejected": "broken"}, run.output
    assert "insufficient quota" in run.get_message("failed")
    assert f'metadata.labels: Invalid value: "{HIDDEN}"' in run.get_message("rejected")
    assert {"jobs", "workloads", "configmaps"} <= {item["name"] for item in run.results["failed"]["attachments"]}
    assert [file for file in run.reports.rglob("*") if file.is_file() and b"PLANTED" in file.read_bytes()] == []
