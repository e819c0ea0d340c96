"""A manifest that moves to the namespace of a generated queue must not escape the objects that apply in `default`."""

from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from harness import run_feature, write_file

from rackproof.errors import Unsupported
from rackproof.files.documents import Document
from rackproof.twin.default_namespace import require_namespace_independence

POLICY, BINDING = "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"


def build_object(kind, spec, **metadata):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": "default", **metadata}, "spec": spec}


def build_binding(key, operator, value):
    selector = {"matchExpressions": [{"key": key, "operator": operator, "values": [value]}]}
    return build_object(BINDING, {"matchResources": {"namespaceSelector": selector}})


def check_objects(objects):
    declarations = SimpleNamespace(setup_documents=[Document(body, Path("a.yaml"), None) for body in objects])
    work = SimpleNamespace(name="chat", story=SimpleNamespace(plan=SimpleNamespace(declarations=declarations)))
    require_namespace_independence(work, "rackproof-1")


@pytest.mark.parametrize(
    "objects",
    [
        *([build_object(kind, {})] for kind in ("LimitRange", "PodDisruptionBudget", "ResourceQuota")),
        [build_object(POLICY, {"validations": [{"expression": "object.metadata.namespace != 'default'"}]})],
        [build_object(POLICY, {"variables": [{"expression": "namespaceObject.metadata.labels"}]})],
        [build_object(BINDING, {"paramRef": {"name": "limits"}})],
        [build_binding("kubernetes.io/metadata.name", "In", "default")],
        [build_binding("tier", "In", "gpu"), build_object("Namespace", {}, labels={"tier": "gpu"})],
    ],
)
def test_object_that_depends_on_namespace_is_unsupported(objects):
    with pytest.raises(Unsupported, match="it depends on the namespace"):
        check_objects(objects)


def test_only_objects_that_depend_on_namespace_are_reported():
    independent_objects = [
        build_object("LimitRange", {}, namespace="llm"),
        build_object(POLICY, {"validations": [{"expression": "object.spec.parallelism < 3"}]}),
        build_object(BINDING, {"paramRef": {"name": "limits", "namespace": "llm"}}),
        build_binding("kubernetes.io/metadata.name", "NotIn", "kube-system"),
    ]
    with pytest.raises(Unsupported) as error:
        check_objects([*independent_objects, build_object("ResourceQuota", {})])
    assert str(error.value).count("it depends on the namespace") == 1


def test_drain_does_not_ignore_budget_in_default(tmp_path):
    budget = build_object("PodDisruptionBudget", {"minAvailable": 1, "selector": {}}) | {"apiVersion": "policy/v1"}
    labels = {"kueue.x-k8s.io/queue-name": "serving"}
    pod = build_object("Pod", {"containers": [{"name": "a", "image": "a"}]}, name="chat", labels=labels)
    write_file(tmp_path / "features/chat.yaml", yaml.dump_all([budget, pod]))
    feature = """
        Feature: Namespaces
          Scenario: Budget
            Given 1 block of 1 rack of 1 node, each with 1 GPU
            And a queue "serving" with a quota of 1 GPU
            When the manifest "chat.yaml" is submitted
            And the node "node-1" is drained
            Then "chat" is evicted
    """
    run = run_feature(tmp_path, feature)
    assert run.outcomes == {"Budget": "unsupported"}, run.output
    assert "it depends on the namespace" in run.get_message("Budget")
