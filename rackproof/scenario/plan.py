"""The result of the planning pass: what a scenario's steps declare about the whole scenario."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from rackproof.files.documents import Document
from rackproof.requirements import Requirements


@dataclass
class Declarations:
    """Facts that one step declares, and that a step before it needs when the scenario is executed."""

    topology_levels: list[str] | None = None
    """The levels of the first nodes, above the node."""
    has_preemption_policy: bool = False
    provisions_nodes: bool = False
    """A controller may add nodes for unschedulable pods."""
    asserts_usage: bool = False
    """A step asserts the quota usage of a queue."""
    asserts_evictions: bool = False
    """A step asserts that an eviction has happened."""
    named_work: set[str] = field(default_factory=set)
    """The names of the work that any step refers to."""
    rejected_work: set[str] = field(default_factory=set)
    """The names of the work whose rejection a step asserts."""
    namespaces: set[str] = field(default_factory=set)
    """The namespaces of the user's objects."""
    load_counts: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    """The number of steps that load each of the user's objects, by kind, namespace and name."""
    setup_documents: list[Document] = field(default_factory=list)
    """The user's queues and related objects, in the order in which steps load them."""
    manifest_directories: set[Path] = field(default_factory=set)
    """The directories of the manifests that steps submit."""


@dataclass(frozen=True)
class ScenarioPlan:
    requirements: Requirements
    declarations: Declarations
    entity_types: frozenset[str]
    """The types of which at least one entity is registered."""
