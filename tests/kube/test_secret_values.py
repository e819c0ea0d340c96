"""A credential in malformed input reaches neither an error message nor a report."""

import pytest
from harness import write_file

from rackproof.errors import Mistake
from rackproof.files.yaml_text import ParseError, read_yaml
from rackproof.kube.allowlist import HIDDEN, filter_object
from rackproof.kube.contexts import open_context
from rackproof.kube.kubeconfig import load_context

KUBECONFIG = """
clusters: [{name: c, cluster: {server: "http://127.0.0.1:1"}}]
contexts: [{name: x, context: {cluster: c, user: u}}]
users:
- name: u
  user:
    token: """


@pytest.mark.parametrize("value", ["*opensesame", "!opensesame", "!!int opensesame"])
def test_yaml_error_has_line_and_no_value(value):
    with pytest.raises(ParseError) as error:
        read_yaml(f"name: a\nvalue: {value}\n")
    assert error.value.line == 2
    assert "opensesame" not in str(error.value)


def filter_container(container):
    pod = {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [container]}}
    return filter_object(pod)["spec"]["containers"][0]


def test_malformed_image_and_env_name_are_hidden():
    container = {"image": "user:opensesame@example.com/app", "env": [{"name": "A=opensesame"}]}
    assert filter_container(container) == {"image": HIDDEN, "env": [{"name": HIDDEN}]}


def test_valid_image_and_env_name_are_kept():
    container = {"image": f"example.com:5000/app:v1@sha256:{'0' * 64}", "env": [{"name": "HF_HOME"}]}
    assert filter_container(container) == container


def test_final_newline_of_token_is_stripped(tmp_path):
    configuration, _ = load_context(write_file(tmp_path / "config", KUBECONFIG + "|\n      opensesame\n"), "x")
    assert set(configuration.api_key.values()) == {"Bearer opensesame"}


@pytest.mark.parametrize("token", ["|\n      opensesame\n      more\n", "*opensesame", "!opensesame"])
def test_kubeconfig_error_has_no_token(tmp_path, monkeypatch, token):
    monkeypatch.setenv("KUBECONFIG", str(write_file(tmp_path / "config", KUBECONFIG + token)))
    with pytest.raises(Mistake) as error:
        open_context("x")
    assert "opensesame" not in str(error.value)
