"""Read the paths that `capacity` and `explain` take."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rackproof.analysis.devices import DeviceInventory
from rackproof.analysis.jobs import format_work_name
from rackproof.errors import Mistake, build_unknown_name_error
from rackproof.files.contents import PathContents, read_contents
from rackproof.files.discovery import MANIFEST_SUFFIXES
from rackproof.files.documents import Document
from rackproof.files.kueue_v1beta1 import read_contents_for_release
from rackproof.files.unmodelled import require_modelled
from rackproof.kube.devices import CLAIM_TEMPLATE
from rackproof.kube.objects import parse_resource_quantity
from rackproof.kube.resources import Object
from rackproof.twin.diff_inputs import DEFAULT_NODE_FILES, is_sample_job
from rackproof.twin.manifests import group_work_documents
from rackproof.twin.replay_objects import get_job_name
from rackproof.twin.sample_jobs import build_job_titles

type Manifests = dict[str, Sequence[Document]]
"""The documents of each job, by its title."""


def read_cluster(path: Path, node_path: Path | None, kueue_version: str) -> PathContents:
    """Read `path`. Its nodes are those in `node_path`, or else its own, or else those in nodes.yaml."""
    contents = read_contents_for_release(path.resolve(), kueue_version)
    require_modelled([*contents.setup_documents, *contents.snapshot_work_documents, *contents.other_documents])
    if not list_queue_names(contents):
        raise Mistake(f"There is no ClusterQueue in {path}.")
    node_paths = [node_path] if node_path else [path, *filter(Path.exists, map(Path, DEFAULT_NODE_FILES))]
    if not (nodes := next(filter(None, (read_contents(entry.resolve()).nodes for entry in node_paths)), None)):
        raise Mistake(f"There is no node in {' or '.join(map(str, node_paths))}. Name a file of them with --nodes.")
    return replace(contents, nodes=nodes)


def list_queue_names(contents: PathContents) -> list[str]:
    return [document.name for document in contents.setup_documents if document.kind == "ClusterQueue"]


def select_queues(contents: PathContents, names: Sequence[str]) -> list[str]:
    for name in names:
        if name not in list_queue_names(contents):
            raise build_unknown_name_error("ClusterQueue", name, list_queue_names(contents))
    return list(names) or list_queue_names(contents)


def list_nodes_with_devices(contents: PathContents) -> list[Object]:
    devices = DeviceInventory(contents)
    return [devices.add_node_devices(node.body) for node in contents.nodes]


def add_claim_templates(contents: PathContents, argument: str | None) -> PathContents:
    """Return `contents`, with the claim templates of the file `argument` in place of any with the same names."""
    if not argument or not Path(argument).exists():
        return contents
    documents = read_contents(Path(argument).resolve()).setup_documents
    templates = [document for document in documents if document.kind == CLAIM_TEMPLATE.kind]
    keys = {(template.kind, template.namespace, template.name) for template in templates}
    others = [entry for entry in contents.setup_documents if (entry.kind, entry.namespace, entry.name) not in keys]
    return replace(contents, setup_documents=[*others, *templates])


def select_resource(contents: PathContents, name: str | None, gpu: str) -> str:
    """Return `name`. By default, `gpu` if a node has it, or else another device that has a quota, or else CPUs."""
    resources = dict.fromkeys(
        resource
        for node in list_nodes_with_devices(contents)
        for resource, amount in node["status"]["allocatable"].items()
        if parse_resource_quantity(str(amount).strip()) and resource != "pods"
    )
    resources |= dict.fromkeys(DeviceInventory(contents).list_uncounted_resources())
    if name and name not in resources:
        raise build_unknown_name_error("resource of the nodes", name, resources)
    specs = str([document.body.get("spec") for document in contents.setup_documents if document.kind == "ClusterQueue"])
    devices = [resource for resource in resources if "/" in resource and repr(resource) in specs]
    return name or (gpu if gpu in resources else next(iter(devices), "cpu"))


def select_work(contents: PathContents, argument: str | None) -> tuple[Manifests, str | None]:
    """Return the manifests to explain, or else the full name of the snapshot's job that `argument` names."""
    manifests = _group_manifests(list(filter(is_sample_job, contents.other_documents)))
    if argument is None:
        return ({} if contents.snapshot_work_documents else manifests), None
    names = list(map(format_work_name, contents.snapshot_work_documents))
    if matches := [name for name in names if name == argument] or [
        name for name in names if _is_short_name(argument, name)
    ]:
        if len(set(matches)) > 1:
            raise Mistake(f'"{argument}" could be {" or ".join(f'"{name}"' for name in matches[:3])}. Say which.')
        return {}, matches[0]
    if named_manifests := {title: job for title, job in manifests.items() if title.partition(" (")[0] == argument}:
        return named_manifests, None
    if not (Path(argument).exists() or argument.endswith(MANIFEST_SUFFIXES)):
        short_names = [get_job_name(name.partition("/")[2]) for name in names if "/" not in argument]
        titles = [title.partition(" (")[0] for title in manifests]
        raise build_unknown_name_error("job", argument, dict.fromkeys([*(short_names or names), *titles]))
    documents = read_contents(Path(argument).resolve()).other_documents
    require_modelled(documents)
    if not (manifests := _group_manifests(documents)):
        raise Mistake(f"There is no job in {argument}.")
    return manifests, None


def _group_manifests(documents: Sequence[Document]) -> Manifests:
    jobs = group_work_documents(documents)
    return dict(zip(build_job_titles(jobs), jobs, strict=True))


def _is_short_name(argument: str, full_name: str) -> bool:
    namespace, _, workload_name = full_name.partition("/")
    return argument in (workload_name, get_job_name(workload_name), f"{namespace}/{get_job_name(workload_name)}")
