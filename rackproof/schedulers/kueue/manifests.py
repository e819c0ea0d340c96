"""Build the labels and annotations with which work asks Kueue for a queue, a priority and a placement."""

import json

from rackproof.scenario.story import Story
from rackproof.scenario.work import Role, Work
from rackproof.schedulers.kueue import api as kueue


class PriorityClasses:
    def __init__(self, story: Story) -> None:
        self._story = story
        self._names: dict[int, str] = {}

    def get_or_create(self, value: int) -> str:
        if value not in self._names:
            name = self._names[value] = self._story.names.generate_name(f"priority {value}")
            self._story.stage.create(kueue.PRIORITY_CLASS, {"metadata": {"name": name}, "value": value})
        return self._names[value]


def build_queue_labels(work: Work) -> dict[str, str]:
    labels = {kueue.qualify_key("queue-name"): work.queue} if work.queue else {}
    if work.priority is not None:
        labels[kueue.qualify_key("priority-class")] = work.story.get_singleton(PriorityClasses).get_or_create(
            work.priority
        )
    return labels


def build_size_annotations(work: Work) -> dict[str, str]:
    annotations = {"elastic-job": "true"} if work.is_elastic else {}
    if work.min_pod_count not in (None, work.pod_count):
        annotations["job-min-parallelism"] = str(work.min_pod_count)
    return {kueue.qualify_key(name): value for name, value in annotations.items()}


def build_topology_annotations(role: Role, levels: dict[str, str]) -> dict[str, str]:
    annotations = {}
    if placement := role.placement:
        annotations[f"podset-{placement.mode}-topology"] = levels[placement.level] if placement.level else "true"
    if role.is_grouped:
        annotations["podset-group-name"] = "together"
    if len(role.slices) == 1:
        annotations["podset-slice-required-topology"] = levels[role.slices[0].level]
        annotations["podset-slice-size"] = str(role.slices[0].size)
    elif role.slices:
        layers = [{"topology": levels[layer.level], "size": layer.size} for layer in role.slices]
        annotations["podset-slice-required-topology-constraints"] = json.dumps(layers)
    return {kueue.qualify_key(name): value for name, value in annotations.items()}
