"""Copy the configuration of a scenario's lab as it is now, so that another lab can load it."""

from dataclasses import replace
from pathlib import Path

from rackproof.files.configuration import KueueSettings
from rackproof.files.contents import PathContents, classify_documents
from rackproof.files.documents import Document
from rackproof.files.snapshot import CONFIGURATION_FILE, HEADER_FILE, take_snapshot
from rackproof.kube.devices import DEVICE_CLASS
from rackproof.kube.objects import get_labels, get_uid, is_deleting
from rackproof.kube.resources import Object
from rackproof.scenario.judge import judge_of
from rackproof.scenario.story import Story
from rackproof.scenario.work import list_submitted_work
from rackproof.targets.emulated_devices import build_lab_settings
from rackproof.twin.running_work import WorkReplayer
from rackproof.twin.settings import list_enabled_plugins


def capture_contents(story: Story) -> PathContents:
    """Copy the nodes, the queues and the pods that run outside any quota. Omit all queued work."""
    stage, replayed_works = story.stage, story.get_singleton(WorkReplayer).works
    judge_of(story).wait_for_sync()
    replayed_uids = {get_uid(pod) for work in replayed_works if work.queue for pod in work.objects}
    queued_works = [work for work in list_submitted_work(story) if work.queue and work.kind.has_job_object]

    def is_included(api_object: Object) -> bool:
        kind, namespace = api_object["kind"], api_object["metadata"].get("namespace")
        is_own = (
            stage.owns_cluster
            or kind == DEVICE_CLASS.kind
            or namespace == stage.namespace
            or stage.labels.items() <= get_labels(api_object).items()
        )
        if not is_own or kind == "Workload" or (is_deleting(api_object) and kind in ("ClusterQueue", "Pod")):
            return False
        return kind != "Pod" or not (
            get_uid(api_object) in replayed_uids or any(work.owns_pod(api_object) for work in queued_works)
        )

    files = take_snapshot(stage.api, "", with_work=True, is_included=is_included).files
    files[HEADER_FILE][0] |= {"admissionPlugins": list_enabled_plugins(story), "versions": {}}
    del files[CONFIGURATION_FILE]
    contents = classify_documents([Document(body, Path(name), None) for name in files for body in files[name]])
    settings = build_lab_settings(story.plan.requirements, story.profile, stage.connection.versions.get("kueue"))
    return replace(contents, settings=KueueSettings(settings.get("kueue", {})))
