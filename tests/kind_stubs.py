"""Stubs of `kind` and `kubectl`. The cluster that they create is a lab, and the manifests that they fetch are these."""

import json
import os
import shutil
import sys
from contextlib import closing
from pathlib import Path

import yaml
from harness import write_file

LAUNCHER_SOURCE = """#!{python}
import sys
sys.path.insert(0, {tests_directory!r})
import kind_stubs
kind_stubs.run_stub({log!r}, {kubeconfig!r}, {applies_manifests})
"""
CPU_REQUESTS = {"appwrapper": "100m", "jobset": "500m", "kuberay": "100m", "kueue": "500m", "lws": "1"}
KUEUE_CONFIGURATION = "integrations: {frameworks: [batch/job, kubeflow.org/mpijob]}"


def install_stubs(directory, kubeconfig, applies_manifests=False):
    """Write the stubs, which log their calls to `directory`/calls, and return the environment that selects them."""
    source = LAUNCHER_SOURCE.format(
        python=sys.executable,
        tests_directory=str(Path(__file__).parent),
        log=str(directory / "calls"),
        kubeconfig=str(kubeconfig),
        applies_manifests=applies_manifests,
    )
    for tool in ("kind", "kubectl", "git"):
        write_file(directory / "bin" / tool, source).chmod(0o755)
    return {"PATH": str(directory / "bin"), "RACKPROOF_CACHE": str(directory), "KUBECONFIG": str(directory / "none")}


def build_crd(kind, api_version):
    (group, version), plural = api_version.split("/"), f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"operator": {"type": "string", "enum": ["="]}}}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions}
    type_fields = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return {**type_fields, "metadata": {"name": f"{plural}.{group}"}, "spec": spec}


def build_deployment(component, image, name=None):
    resources = {"requests": {"cpu": CPU_REQUESTS.get(component, "0")}, "limits": {"cpu": "2"}}
    labels, container = {"app": component}, {"name": "main", "image": image, "resources": resources}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    spec = {"replicas": 2 if component == "lws" else 1, "selector": {"matchLabels": labels}, "template": template}
    metadata = {"name": name or component, "namespace": "default"}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def build_manifests(component, url):
    """Return manifests with the requests and the conflicts of upstream's. The image is named after `url`."""
    metadata = {"name": "kueue-manager-config", "namespace": "default"}
    data = {"controller_manager_config.yaml": KUEUE_CONFIGURATION}
    other_manifests = {
        "mpi-operator": [build_crd("MPIJob", "kubeflow.org/v2beta1")],
        "training-operator": [build_crd(kind, "kubeflow.org/v1") for kind in ("MPIJob", "PyTorchJob")],
        "trainer": [build_deployment("jobset", "bundled", "jobset-controller-manager")],
        "kueue": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}],
    }
    return [build_deployment(component, url), *other_manifests.get(component, ())]


def run_stub(log_path, kubeconfig, applies_manifests):
    tool, arguments, file_content = Path(sys.argv[0]).name, sys.argv[1:], None
    if arguments[0] == "create":
        file_content = Path("config.yaml").read_text()
        shutil.copy(kubeconfig, os.environ["KUBECONFIG"])
    elif arguments[0] == "kustomize":
        file_content = Path(arguments[1], "kustomization.yaml").read_text()
        manifests = build_manifests(Path(arguments[1]).name, *yaml.safe_load(file_content)["resources"])
        # Unlike PyYAML, kubectl does not quote `=`.
        print(yaml.safe_dump_all(manifests).replace("'='", "="))
    elif applies_manifests and arguments[0] in ("apply", "rollout"):
        _call_api(Path(kubeconfig), arguments)
    with Path(log_path).open("a") as log:
        print(json.dumps([tool, arguments, file_content]), file=log)


def _call_api(kubeconfig, arguments):
    from rackproof.kube.api import Api
    from rackproof.kube.journal import Journal
    from rackproof.kube.resources import Resource

    with closing(Api(kubeconfig)) as api, closing(Journal(api, timeout_seconds=20)) as journal:
        if arguments[0] == "apply":
            for manifest in json.loads(Path(arguments[-1].removeprefix("--filename=")).read_text())["items"]:
                resource = Resource(manifest["apiVersion"], manifest["kind"], f"{manifest['kind'].lower()}s")
                path = resource.build_path(manifest["metadata"].get("namespace"), manifest["metadata"]["name"])
                query = {"fieldManager": "kubectl", "force": "true"}
                api.request("PATCH", path, manifest, query, "application/apply-patch+yaml")
            return
        plural, name = arguments[2].split("/")
        journal.start_watch(resource := Resource("apps/v1", "", plural))
        journal.wait_for_sync(resource)
        journal.wait_until(f"the rollout of {name}", lambda: _is_rolled_out(journal.find_object(resource, name)))


def _is_rolled_out(controller):
    status = controller["status"]
    count_keys = (
        ("replicas", "updatedReplicas", "availableReplicas")
        if "replicas" in controller["spec"]
        else ("desiredNumberScheduled", "updatedNumberScheduled", "numberAvailable")
    )
    counts = {status.get(key) for key in count_keys}
    return status.get("observedGeneration") == controller["metadata"]["generation"] and len(counts) == 1 and all(counts)
