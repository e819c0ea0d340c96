"""Apply the user's queues, and the related objects that affect scheduling."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from rackproof.errors import Mistake
from rackproof.files import ownership, unmodelled
from rackproof.files.contents import KUEUE_GROUP, Identity, PathContents, get_identity
from rackproof.files.documents import Document, format_path
from rackproof.files.traversal import select_strings
from rackproof.files.validating_policies import POLICY_KIND
from rackproof.kube.api import NotFoundError, map_concurrently
from rackproof.kube.objects import is_condition_true
from rackproof.kube.resources import Object
from rackproof.scenario.disruption_budgets import register_loaded_budget
from rackproof.scenario.judge import judge_of
from rackproof.scenario.nodes import NodeManager
from rackproof.scenario.story import Story
from rackproof.scenario.topologies import TopologyRegistry
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.cohorts import register_loaded_cohorts
from rackproof.schedulers.kueue.queues import CLUSTER_QUEUE_PREFIX, QUEUE_ENTITY, Flavor, KueueQueue
from rackproof.twin import admission_checks, devices, policies, pruning, volumes
from rackproof.twin.audits import are_all_queues_active
from rackproof.twin.base import FileLoader, ObjectRejectedError, get_document_resource, translate_api_errors
from rackproof.twin.provenance import ProvenanceTracker
from rackproof.twin.settings import configure_kueue, enable_namespace_plugins, list_enabled_plugins

APPLY_CONTENT_TYPE = "application/apply-patch+yaml"
APPLY_QUERY = {"fieldManager": "rackproof", "force": "true", "fieldValidation": "Strict"}
FOREIGN_MANAGER_QUERY = APPLY_QUERY | {"fieldManager": "others-in-production"}
PLUGIN_BY_NAMESPACE_ANNOTATION = {
    "scheduler.alpha.kubernetes.io/defaultTolerations": "PodTolerationRestriction",
    "scheduler.alpha.kubernetes.io/node-selector": "PodNodeSelector",
    "scheduler.alpha.kubernetes.io/tolerationsWhitelist": "PodTolerationRestriction",
}


class ObjectApplier:
    def __init__(self, story: Story) -> None:
        self._story, self._loader = story, story.get_singleton(FileLoader)
        self.registered_documents: dict[Identity, Document] = {}
        """The first registered document of each object."""
        self._sent_identities: set[Identity] = set()
        self._pruned_identities: set[Identity] = set()
        self._notices: list[str] = []

    def register_documents(self, documents: Sequence[Document], is_from_directory: bool = False) -> None:
        """Register the names of `documents` in the scenario, and declare their requirements."""
        story = self._story
        story.need("kueue")
        devices.declare_objects(story, documents)
        self._loader.declare_api_versions(documents)
        story.get_singleton(ProvenanceTracker).record_documents(documents, is_from_directory)
        story.declarations.setup_documents += documents
        if not story.is_planning:
            policies.require_faithful_policies(story.plan.declarations.setup_documents)
        for document in documents:
            if get_identity(document) in self._pruned_identities:
                self._pruned_identities.remove(get_identity(document))
                self.registered_documents[get_identity(document)] = document
            self.registered_documents.setdefault(get_identity(document), document)
            if get_document_resource(document).namespaced:
                self._loader.require_namespace(document.namespace, document)
            match document.kind:
                case "ResourceFlavor":
                    taints = document.body.get("spec", {}).get("nodeTaints", [])
                    story.cast.put("flavor", Flavor(document.name, document.name, taints=taints))
                case "Topology":
                    story.get_singleton(NodeManager).declare_topology(
                        document.name, kueue.parse_level_keys(document.body)
                    )
                case "Cohort" | "ClusterQueue":
                    register_loaded_cohorts(story, document.body)
                case "PodDisruptionBudget":
                    register_loaded_budget(story, document.name, document.namespace)
                case "AdmissionCheck":
                    admission_checks.register_check(story, document)
                case "PersistentVolumeClaim":
                    story.get_singleton(volumes.SingleNodeClaims).register_claim(document)
                case "Namespace":
                    enable_namespace_plugins(story, document)
                    if not story.is_planning:
                        _require_plugins(document, list_enabled_plugins(story))
                case "ResourceQuota":
                    story.require_settings("kubernetes", {"controllers": ["resourcequota"]})
                case "TrainingRuntime" | "ClusterTrainingRuntime":
                    story.need("trainer")
        self._register_queues()

    def load_documents(self, documents: Sequence[Document]) -> None:
        if rejections := self.apply_and_wait(documents):
            raise rejections[0]

    def apply_and_wait(self, documents: Sequence[Document]) -> list[ObjectRejectedError]:
        """Apply `documents` and return the rejections. As in `kubectl apply --server-side`, one stops no other."""
        synchronizer, is_update = (
            judge_of(self._story),
            not self._sent_identities.isdisjoint(map(get_identity, documents)),
        )
        synchronizer.event()
        rejections = self.apply_documents(documents)
        # After an update, a queue's Active condition may be stale. A runtime has no status to wait for.
        must_wait_until_stable = is_update or any(document.kind.endswith("Runtime") for document in documents)
        synchronizer.wait_until_stable(
            stop_condition=lambda: not must_wait_until_stable and are_all_queues_active(self._story)
        )
        return rejections

    def apply_documents(self, documents: Sequence[Document]) -> list[ObjectRejectedError]:
        self._story.stage.start_watch(kueue.CLUSTER_QUEUE, kueue.LOCAL_QUEUE, kueue.WORKLOAD)
        self._loader.create_namespaces()
        rejections = []
        for _, same_kind in groupby(documents, key=lambda document: document.kind):
            batch = list(same_kind)
            for document, result in zip(batch, map_concurrently(self._apply_document, batch), strict=True):
                if isinstance(result, ObjectRejectedError):
                    rejections.append(result)
                else:
                    self._handle_applied_object(document, result)
        self._sent_identities.update(map(get_identity, documents))
        self._story.get_singleton(policies.PolicySynchronizer).wait_for_sync(documents)
        while self._notices:
            self._loader.report_warning(self._notices.pop(0))
        return rejections

    def apply_with_pruning(
        self, documents: Sequence[Document], dropped_documents: Sequence[Document], path: str
    ) -> list[ObjectRejectedError]:
        """Make `documents`, which were read from `path`, the only Kueue objects, and remove `dropped_documents`."""
        self._mark_pruned(documents)
        synchronizer = judge_of(self._story)
        synchronizer.event()
        # Deletions go first, so that no work is admitted on the sum of the old and the new quotas.
        result = pruning.delete_objects(self._story, pruning.list_obsolete_objects(self._story, documents))
        dropped_result = self.remove_documents(dropped_documents)
        for document in (*result.deleted, *dropped_result.deleted):
            self._loader.report_warning(f"Applying {path} deletes {pruning.describe_object(document)}.")
        rejections = self.apply_documents(documents)
        synchronizer.wait_until_stable()
        for document in filter(pruning.is_terminating, pruning.list_kueue_objects(self._story)):
            self._loader.report_warning(
                f"Applying {path} leaves {pruning.describe_object(document)} terminating: "
                "Kueue's finalizer keeps it only while it is in use."
            )
        return [*result.rejections, *dropped_result.rejections, *rejections]

    def remove_documents(self, documents: Sequence[Document]) -> pruning.PruneResult:
        """Delete `documents`. Work and other objects may still need a Namespace, so only its metadata is removed."""
        result = pruning.delete_objects(self._story, [item for item in documents if item.kind != "Namespace"])
        self._story.get_singleton(policies.PolicySynchronizer).wait_for_sync(result.deleted)
        result.rejections += self.apply_documents(
            [
                document.with_body({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": document.name}})
                for document in documents
                if document.kind == "Namespace"
            ]
        )
        return result

    def prune_objects(self, desired: Sequence[Document]) -> list[Document]:
        """Delete the Kueue objects that `desired` lacks, and return their last stored versions."""
        self._mark_pruned(desired)
        synchronizer = judge_of(self._story)
        if not (obsolete := pruning.list_obsolete_objects(self._story, desired)):
            return []
        synchronizer.event()
        result = pruning.delete_objects(self._story, obsolete)
        if result.rejections:
            raise result.rejections[0]
        synchronizer.wait_until_stable()
        return result.deleted

    def _mark_pruned(self, desired: Sequence[Document]) -> None:
        """Mark the objects that `desired` lacks as pruned.

        A deleted queue keeps its name, so work can be submitted to it and the name never resolves to another queue.
        """
        desired_identities = set(map(get_identity, desired))
        self._pruned_identities = {
            key for key, document in self.registered_documents.items() if document.group == KUEUE_GROUP
        } - desired_identities
        # This also covers the queues that Gherkin steps have defined.
        for queue in self._story.cast.get_all(QUEUE_ENTITY):
            queue.exists &= ("ClusterQueue", "", queue.cluster_queue) in desired_identities
        self._register_queues()

    def _apply_document(self, document: Document) -> Object | ObjectRejectedError:
        api = self._story.stage.api
        try:
            with translate_api_errors(document):
                body = volumes.bind_claim(api, document) if document.kind == "PersistentVolumeClaim" else document.body
                if document.kind == POLICY_KIND:
                    body = policies.add_probe_exemption(self._story, document)
                path = get_document_resource(document).build_path(document.namespace, document.name)
                previous_object = (
                    self._find_stored_object(path) if get_identity(document) in self._sent_identities else None
                )
                applied_object = api.request_json("PATCH", path, body, APPLY_QUERY, APPLY_CONTENT_TYPE)
                if previous_object:
                    self._record_omitted_fields(document, previous_object, applied_object)
                elif foreign_fields := ownership.extract_foreign_fields(document):
                    # With a second owner, the API server keeps these through later applies.
                    api.request_json("PATCH", path, foreign_fields, FOREIGN_MANAGER_QUERY, APPLY_CONTENT_TYPE)
                return applied_object
        except ObjectRejectedError as rejection:
            return rejection

    def _find_stored_object(self, path: str) -> Object | None:
        try:
            return self._story.stage.api.request_json("GET", path)
        except NotFoundError:
            return None

    def _record_omitted_fields(self, document: Document, before: Object, after: Object) -> None:
        owners = ownership.get_foreign_field_owners(self.registered_documents[get_identity(document)])
        before, after = map(policies.remove_probe_exemption, (before, after))
        if description := "; ".join(ownership.describe_omitted_fields(document.body, before, after, owners)):
            self._notices.append(f"Applying {document} from {format_path(document.file)} {description}.")

    def _handle_applied_object(self, document: Document, applied_object: Object) -> None:
        stage, resource = self._story.stage, get_document_resource(document)
        topologies = self._story.get_singleton(TopologyRegistry)
        match document.kind:
            case "ClusterQueue":
                stage.journal.wait_for_write(kueue.CLUSTER_QUEUE, applied_object)
            case "LocalQueue":
                stage.journal.wait_for_write(kueue.LOCAL_QUEUE, applied_object)
            case "Topology":
                topologies.record_topology(document.name, kueue.parse_level_keys(applied_object))
            case "ResourceFlavor":
                topologies.record_flavor(document.name, applied_object.get("spec", {}).get("topologyName", ""))
            case "ResourceClaim":
                devices.restore_allocation(self._story, document)
            case "AdmissionCheck":
                admission_checks.set_active_condition(self._story, applied_object)
            case "ResourceQuota":
                stage.start_watch(resource)
                stage.journal.wait_for_write(resource, applied_object)
                stage.journal.wait_until(
                    f"{document} to take effect",
                    lambda: all(map(_is_quota_enforced, stage.journal.list_objects(resource))),
                )
            case "CustomResourceDefinition":
                stage.start_watch(resource)
                stage.journal.wait_until(
                    f"{document} to be served",
                    lambda: is_condition_true(stage.journal.find_object(resource, document.name) or {}, "Established"),
                )

    def _register_queues(self) -> None:
        """Register the queue names. A name resolves to a LocalQueue if there is one, otherwise to a ClusterQueue."""
        registry, local_queues_by_name = self._story.cast, defaultdict(list)
        for (kind, namespace, name), document in self.registered_documents.items():
            if kind == "ClusterQueue":
                registry.put(
                    "queue", KueueQueue(name, name, exists=(kind, namespace, name) not in self._pruned_identities)
                )
            elif kind == "LocalQueue":
                local_queues_by_name[name].append(
                    (namespace, str(document.body.get("spec", {}).get("clusterQueue", "")))
                )
        for name, local_queues in local_queues_by_name.items():
            choices = " or ".join(f'"{namespace}/{name}"' for namespace, _ in local_queues[:3])
            registry.remove("queue", name, f'Several namespaces have a queue "{name}". Say which, as in {choices}.')
            if ("ClusterQueue", "", name) in self.registered_documents:
                registry.put("queue", KueueQueue(CLUSTER_QUEUE_PREFIX + name, name))
            for namespace, cluster_queue in local_queues:
                exists = self._pruned_identities.isdisjoint(
                    [("LocalQueue", namespace, name), ("ClusterQueue", "", cluster_queue)]
                )
                for display_name in [
                    f"{namespace}/{name}",
                    *([name] if len(local_queues) == 1 or namespace == "default" else []),
                ]:
                    registry.put(
                        "queue",
                        KueueQueue(display_name, name, exists, cluster_queue=cluster_queue, namespace=namespace),
                    )


def load_objects(story: Story, path: str) -> None:
    contents = read_objects(story, path)
    configure_kueue(story, contents, is_object_directory(story, path, contents))
    story.get_singleton(ObjectApplier).load_documents(contents.setup_documents)


def read_objects(story: Story, path: str, allow_empty: bool = False) -> PathContents:
    loader = story.get_singleton(FileLoader)
    contents = loader.read_path(path)
    loader.skip_documents([*contents.nodes, *contents.snapshot_work_documents, *contents.other_documents])
    if not (contents.setup_documents or contents.settings_documents or allow_empty):
        raise Mistake(f'There is no queue in "{path}", nor anything else that Kueue reads.')
    is_from_directory = is_object_directory(story, path, contents)
    story.get_singleton(ObjectApplier).register_documents(contents.setup_documents, is_from_directory)
    return contents


def is_object_directory(story: Story, path: str, contents: PathContents) -> bool:
    """Return whether `path` is a directory of Kueue objects. A snapshot also has objects that others manage."""
    return story.get_singleton(FileLoader).is_directory(path) and not contents.header


def _require_plugins(namespace: Document, enabled_plugins: Sequence[str]) -> None:
    """Raise Unsupported if `namespace` has an annotation whose admission plugin is not in `enabled_plugins`.

    No API lists a cluster's admission plugins, so such an annotation is the evidence that the source enables one.
    """
    unmodelled.reject_causes(
        [
            unmodelled.UnsupportedCause(
                namespace,
                f'its annotation {key} takes effect only with the step `the admission plugin "{plugin}" is turned on`',
                ("metadata", "annotations", key),
            )
            for key, plugin in PLUGIN_BY_NAMESPACE_ANNOTATION.items()
            if any(select_strings(namespace.body, "metadata", "annotations", key))
            if plugin not in enabled_plugins and not unmodelled.is_system_namespace(namespace.name)
        ]
    )


def _is_quota_enforced(quota: Object) -> bool:
    return bool(quota.get("status", {}).get("hard", {}) == quota["spec"].get("hard", {}))
