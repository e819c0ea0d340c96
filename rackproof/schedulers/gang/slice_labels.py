"""Label each pod with its slice. An Indexed Job has one template, so its pods are gated until they are labeled."""

import threading
from contextlib import suppress

from rackproof.errors import InfrastructureError
from rackproof.kube.api import STRATEGIC_PATCH, NotFoundError
from rackproof.kube.objects import get_name, get_uid
from rackproof.kube.resources import POD, Object
from rackproof.scenario.observation import list_pods
from rackproof.scenario.work import Work

SLICE_GATE = {"name": "rackproof.test/slice"}


def list_slice_names(work: Work) -> list[str]:
    return [f"slice-{index}" for index in range(work.pod_count // work.roles[0].slices[0].size)]


def start_slice_labeler(work: Work, label_key: str) -> None:
    """Set `label_key` on the pods of `work` and on their replacements, until the scenario ends."""
    stage, is_stopped, labeled_uids = work.story.stage, threading.Event(), set[str]()
    slice_names, slice_size = list_slice_names(work), work.roles[0].slices[0].size

    def list_unlabeled_pods() -> list[Object]:
        return [pod for pod in list_pods(work) if get_uid(pod) not in labeled_uids]

    def label_pod(pod: Object) -> None:
        patch = {
            "metadata": {"labels": {label_key: slice_names[(work.get_pod_rank(pod) or 0) // slice_size]}},
            "spec": {"schedulingGates": [SLICE_GATE | {"$patch": "delete"}]},
        }
        with suppress(NotFoundError):
            stage.patch(POD, get_name(pod), patch, STRATEGIC_PATCH)
        labeled_uids.add(get_uid(pod))

    def label_pods() -> None:
        try:
            while not is_stopped.is_set():
                stage.journal.try_wait_until(lambda: is_stopped.is_set() or list_unlabeled_pods())
                for pod in () if is_stopped.is_set() else list_unlabeled_pods():
                    label_pod(pod)
        except InfrastructureError as error:
            if not is_stopped.is_set():
                stage.journal.set_failure(error)

    work.story.finalizers.append(is_stopped.set)
    threading.Thread(target=label_pods, daemon=True).start()
