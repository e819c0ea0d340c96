"""Create emulated nodes from the user's Node objects."""

import re

from rackproof.errors import Mistake
from rackproof.files.documents import Document
from rackproof.kube.api import map_concurrently
from rackproof.kube.objects import get_labels
from rackproof.kube.resources import NODE, Object
from rackproof.scenario import value_parsers
from rackproof.scenario.controller import EventType
from rackproof.scenario.judge import judge_of
from rackproof.scenario.nodes import Node, NodeManager
from rackproof.scenario.story import Story
from rackproof.twin.base import FileLoader, translate_api_errors
from rackproof.twin.devices import declare_nodes


def load_nodes(story: Story, path: str) -> None:
    loader = story.get_singleton(FileLoader)
    contents = loader.read_path(path)
    if not contents.nodes:
        raise Mistake(f'There is no node in "{path}". It should hold the output of `kubectl get nodes -o yaml`.')
    loader.skip_documents(
        [
            *contents.setup_documents,
            *contents.settings_documents,
            *contents.snapshot_work_documents,
            *contents.other_documents,
        ]
    )
    register_nodes(story, contents.nodes)
    create_nodes(story, contents.nodes)


def register_nodes(story: Story, documents: list[Document]) -> None:
    declare_nodes(story, documents)
    nodes = [Node(document.name, labels=get_labels(document.body), object_name=document.name) for document in documents]
    story.get_singleton(NodeManager).add_labeled_nodes(nodes)


def create_nodes(story: Story, documents: list[Document]) -> None:
    stage = story.stage

    def create_node(document: Document) -> Object:
        with translate_api_errors(document):
            return stage.create(NODE, document.body)

    judge_of(story).event(EventType.NODE_CHANGE)
    stage.start_watch(NODE)
    stage.register_for_cleanup(NODE)
    for created_node in map_concurrently(create_node, documents):
        stage.journal.wait_for_write(NODE, created_node)


def define_topology_level(story: Story, plural_name: str, label_key: str) -> None:
    if not re.fullmatch(value_parsers.LABEL_KEY_PATTERN, label_key):
        raise Mistake(f'"{label_key}" is not the key of a label. Write one like example.com/rack.')
    story.get_singleton(NodeManager).set_level_label(value_parsers.singularize(plural_name).casefold(), label_key)
