"""ValidatingAdmissionPolicies in the user's files: what is loaded, what is unsupported, and what the lab enforces."""

import shutil
from contextlib import suppress

import pytest
import yaml
from harness import ROOT, run_feature, run_rackproof, write_file

from rackproof.errors import Unsupported
from rackproof.files.contents import read_contents
from rackproof.scenario.story import PlanningInterrupt
from rackproof.schedulers.registry import create_story
from rackproof.targets.profile import load_profile
from rackproof.twin.applier import load_objects
from rackproof.twin.user_nodes import load_nodes

API_VERSION = "admissionregistration.k8s.io/v1"
CONFIG_MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "limits"}, "data": {"pods": "1"}}
CUSTOM_PARAMETER = {"apiVersion": "example.com/v1", "kind": "Limit", "metadata": {"name": "limits"}, "pods": 1}
SCHEMA = {"openAPIV3Schema": {"type": "object", "properties": {"pods": {"type": "integer"}}}}
DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "joblimits.example.com"},
    "spec": {
        "group": "example.com",
        "scope": "Cluster",
        "names": {"kind": "Limit", "plural": "joblimits"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": SCHEMA}],
    },
}


def build_policy(expression="false", resource="jobs", parameter=None, actions=("Deny",)):
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": [resource]}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]}
    binding = {"policyName": "x", "validationActions": list(actions)}
    if parameter:
        policy["paramKind"] = {key: parameter[key] for key in ("apiVersion", "kind")}
        binding["paramRef"] = {"name": "limits", "parameterNotFoundAction": "Allow"}
    return [
        {"apiVersion": API_VERSION, "kind": f"ValidatingAdmission{kind}", "metadata": {"name": "x"}, "spec": spec}
        for kind, spec in (("Policy", policy), ("PolicyBinding", binding))
    ]


def save_objects(file, objects):
    return write_file(file, yaml.dump_all(objects))


def run_steps(directory, *steps):
    """Save each step's objects, then run both passes up to each step's first use of the cluster."""
    plan = create_story(load_profile("local", directory, {}), directory)
    for is_live in (False, True):
        story = plan.create_live_context(None) if is_live else plan
        for index, (function, objects) in enumerate(steps):
            with suppress(PlanningInterrupt):
                function(story, save_objects(directory / f"{index}.yaml", objects).name)
    return [document.kind for document in story.declarations.setup_documents]


def test_parameters_are_loaded_before_policies_and_other_objects_are_not(tmp_path):
    unrelated = {**CONFIG_MAP, "metadata": {"name": "other"}}
    objects = [*reversed(build_policy(parameter=CUSTOM_PARAMETER)), CUSTOM_PARAMETER, DEFINITION, unrelated]
    contents = read_contents(save_objects(tmp_path / "policy.yaml", objects))
    assert [document.kind for document in contents.setup_documents] == [
        *("CustomResourceDefinition", "Limit", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")
    ]
    assert [document.name for document in contents.other_documents] == ["other"]


def test_binding_policy_and_parameter_may_come_from_separate_steps(tmp_path):
    policy, binding = build_policy(parameter=CONFIG_MAP)
    kinds = run_steps(tmp_path, (load_objects, [binding]), (load_objects, [policy]), (load_objects, [CONFIG_MAP]))
    assert kinds == [binding["kind"], policy["kind"], "ConfigMap"]


SECRET = {**CONFIG_MAP, "kind": "Secret"}


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        (build_policy()[1:], "no step loads its policy"),
        (build_policy(parameter=CONFIG_MAP), "no step loads the ConfigMap"),
        ([*build_policy(parameter=CONFIG_MAP), CONFIG_MAP | {"metadata": {"name": "b"}}], "loads the ConfigMap"),
        ([*build_policy(parameter=CUSTOM_PARAMETER), CUSTOM_PARAMETER], "no step loads the Limit"),
        ([*build_policy(parameter=SECRET), SECRET], "no step loads the Secret"),
        (build_policy("'admins' in request.userInfo.groups"), "it reads userInfo"),
        (build_policy("authorizer.requestResource.check('bypass').allowed()"), "it reads authorizer"),
    ],
)
def test_policy_that_lab_cannot_evaluate_is_unsupported(objects, reason, tmp_path):
    with pytest.raises(Unsupported, match=rf"0\.yaml:\d+: .*{reason}"):
        run_steps(tmp_path, (load_objects, objects))


@pytest.mark.parametrize("options", [{"resource": "ingresses"}, {"actions": ["Warn"]}])
def test_policy_that_cannot_deny_scheduling_needs_no_parameter_or_user(options, tmp_path):
    objects = build_policy("request.userInfo.username == params.data.user", parameter=CONFIG_MAP, **options)
    assert len(run_steps(tmp_path, (load_objects, objects))) == 2


def test_binding_that_no_step_loads_is_unsupported(tmp_path):
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}, "status": {"allocatable": {"pods": 1}}}
    with pytest.raises(Unsupported, match=r'Binding "x" .* no step `the Kueue objects in`'):
        run_steps(tmp_path, (load_nodes, [node, *build_policy()]))


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(ROOT / "features/twin", tmp_path / "features")


def test_policy_spares_probes_and_ends_when_pruned(directory, tmp_path):
    shutil.copytree(directory / "today", directory / "strict")
    expression = "request.resource.group != 'kueue.x-k8s.io' || has(object.metadata.ownerReferences)"
    objects = build_policy(f"({expression}) && request.name != 'first'", "*")
    objects[0]["spec"]["validations"][0]["reason"] = "RequestEntityTooLarge"
    save_objects(directory / "strict/policy.yaml", objects)
    feature = """
        Feature: Policies
          Scenario: Pruned
            Given the nodes in "nodes.yaml"
            And the Kueue objects in "strict"
            When the manifest "jobs/pretrain.yaml" is submitted as "first"
            Then "first" is rejected
            When the manifest "jobs/pretrain.yaml" is submitted as "second"
            And the manifest "jobs/pretrain.yaml" is submitted as "third"
            Then "third" waits because the quota is used up
            When the Kueue objects in "today" are applied
            And the Kueue objects in "checks/budget.yaml" are applied
            Then the change is accepted
    """
    run = run_feature(tmp_path, feature)
    assert run.outcomes == {"Pruned": "passed"}, run.output


def test_denial_of_scenario_labels_is_not_rejection(directory, tmp_path):
    policy = build_policy("object.metadata.labels.all(key, key == 'team')", "pods")
    metadata, spec = {"name": "notebook", "labels": {"team": "nlp"}}, {"containers": [{"name": "a", "image": "a"}]}
    save_objects(
        directory / "pod.yaml", [*policy, {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}]
    )
    feature = """
        Feature: Policies
          Scenario: Approved labels
            When the manifest "pod.yaml" is submitted
            Then "notebook" is rejected
    """
    run = run_feature(tmp_path, feature)
    assert run.outcomes == {"Approved labels": "unsupported"}, run.output
    assert "not with the labels that Rackproof adds" in run.get_message("Approved labels")


@pytest.mark.extra
def test_custom_parameter_and_denied_pods(directory, tmp_path):
    policy = build_policy("object.spec.parallelism <= params.pods", parameter=CUSTOM_PARAMETER)
    save_objects(directory / "custom.yaml", [*policy, CUSTOM_PARAMETER, DEFINITION])
    save_objects(directory / "pods.yaml", build_policy("!object.metadata.name.startsWith('trial')", "pods"))
    feature = """
        Feature: Policies
          Background:
            Given the nodes in "nodes.yaml"
            And the Kueue objects in "today"

          Scenario: Custom parameter
            Given the Kueue objects in "custom.yaml"
            When the manifest "jobs/trial.yaml" is submitted
            Then "trial" is admitted
            When the manifest "jobs/pretrain.yaml" is submitted
            Then "pretrain" is rejected

          Scenario: Denied pods
            Given the Kueue objects in "pods.yaml"
            When the manifest "jobs/pretrain.yaml" is submitted as "trial"
            Then "trial" runs
    """
    run = run_feature(tmp_path, feature, "--jobs", "1")
    assert run.outcomes == {"Custom parameter": "passed", "Denied pods": "failed"}, run.output
    assert "The cluster refuses its pods: ValidatingAdmissionPolicy 'x'" in run.get_message("Denied pods")


@pytest.mark.extra
def test_diff_shows_job_that_changed_parameter_rejects(directory):
    for name, pod_count in (("old", "2"), ("new", "1")):
        shutil.copytree(directory / "today", directory / name)
        parameter = CONFIG_MAP | {"metadata": {"name": "limits", "namespace": "llm"}, "data": {"pods": pod_count}}
        policy = build_policy("object.spec.parallelism <= int(params.data.pods)", parameter=parameter)
        save_objects(directory / name / "policy.yaml", [*policy, parameter])
    process = run_rackproof("diff", "old", "new", "--jobs", "jobs/pretrain.yaml", "--exit-code", cwd=directory)
    assert process.returncode == 1, process.stderr
    assert 'ConfigMap "limits" in llm: data.pods: changed' in process.stdout
    assert "ValidatingAdmissionPolicy 'x' with binding 'x' denied request" in process.stdout
    assert 'ValidatingAdmissionPolicy "x":' not in process.stdout
