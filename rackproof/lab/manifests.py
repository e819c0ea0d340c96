"""Read a component's CRDs and webhook configurations from its Go module, a checkout or a release's manifests file."""

import hashlib
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import yaml

from rackproof.errors import Mistake
from rackproof.kube.resources import CRD, Object
from rackproof.lab.definition import ComponentDefinition
from rackproof.programs.base import Program
from rackproof.programs.go_files import GoFiles
from rackproof.programs.golang import GoProgram

WEBHOOK_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")


@dataclass(frozen=True)
class Manifests:
    crds: list[Object]
    webhook_configurations: list[Object]
    sha256: str
    """The checksum of the file, or of the concatenated files of a directory."""


def get_manifests_program(component: ComponentDefinition, version: str) -> Program:
    """Return a program that provides the manifests of `version` and compiles nothing."""
    program = component.get_program(version)
    # An installation has only the files that its patterns matched at that time.
    if not isinstance(program, GoProgram) or all(any(program.install_directory.glob(name)) for name in program.files):
        return program
    name = f"{component.name}-manifests"
    return GoFiles(name=name, version=version, module=program.module, binaries={}, files=program.files)


def list_manifest_files(path: Path, patterns: tuple[str, ...]) -> list[Path]:
    """List the files that match `patterns` in `path`, which is a module's root or its `config` directory."""
    files = []
    for pattern in patterns:
        if not (matches := sorted(path.glob(pattern)) or sorted(path.glob(pattern.partition("/")[2]))):
            raise Mistake(f"{path} is not a checkout, or its `{pattern.partition('/')[0]}` directory: no {pattern}.")
        files += matches
    return files


def load_documents(files: list[Path]) -> list[Object]:
    return [document for file in files for document in yaml.load_all(file.read_bytes(), yaml.CSafeLoader) if document]


def load_custom_manifests(component: ComponentDefinition, path: Path) -> Manifests:
    """Load and validate the user's manifests at `path`. Objects of other kinds or other components are ignored."""
    files = list_manifest_files(path, component.crd_patterns + component.webhook_patterns) if path.is_dir() else [path]
    try:
        documents = load_documents(files)
        crds = [
            # A release's conversion webhook refers to a Service, which the lab does not have.
            {**document, "spec": {key: value for key, value in document["spec"].items() if key != "conversion"}}
            for document in documents
            if document["kind"] == CRD.kind
            and any(fnmatchcase(document["metadata"]["name"], pattern) for pattern in component.crd_name_patterns)
        ]
        groups = {crd["spec"]["group"] for crd in crds}
        webhook_configurations = [
            document
            for document in documents
            if document["kind"] in WEBHOOK_KINDS
            and any(groups & set(rule["apiGroups"]) for hook in document["webhooks"] for rule in hook["rules"])
        ]
    except (yaml.YAMLError, AttributeError, KeyError, TypeError) as error:
        raise Mistake(f"{path} does not contain Kubernetes objects in YAML: {error}") from None
    if not crds:
        raise Mistake(f"{path} has no CustomResourceDefinition of {component.name}.")
    if component.webhook_patterns and not webhook_configurations:
        raise Mistake(f"{path} has no webhook configuration of {component.name}.")
    return Manifests(crds, webhook_configurations, hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest())
