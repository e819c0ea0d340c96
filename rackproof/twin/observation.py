"""Load one side of a comparison into labs, and record its objects and the outcomes of the sample jobs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched, islice

from rackproof.files.contents import KUEUE_GROUP, Identity, PathContents, get_identity
from rackproof.scenario.judge import judge_of
from rackproof.scenario.lifecycle import verify_scenario
from rackproof.scenario.story import Story
from rackproof.targets.base import Target
from rackproof.twin.applier import ObjectApplier
from rackproof.twin.diff_inputs import DiffInputs
from rackproof.twin.labs import open_lab, plan_contents, plan_jobs, run_lab_tasks
from rackproof.twin.live_state import capture_contents
from rackproof.twin.outcomes import Outcome
from rackproof.twin.provenance import ProvenanceTracker
from rackproof.twin.running_work import WorkReplayer
from rackproof.twin.sample_jobs import SampleJob, run_sample_job
from rackproof.twin.snapshots import load_contents
from rackproof.twin.stored_objects import (
    StoredObjects,
    describe_unapplied_changes,
    read_stored_objects,
)

MIN_JOBS_PER_LAB = 12


@dataclass
class Observation:
    """The state of the lab under one configuration, before any sample job, and the outcome of each job."""

    stored_objects: StoredObjects
    evictions: set[str]
    rejections: list[str]
    unapplied_changes: list[str]
    load_rejections: dict[Identity, str]
    outcomes: list[Outcome] = field(default_factory=list)
    state: PathContents = field(default_factory=PathContents)
    """A copy of the configuration."""
    started_work: set[str] = field(default_factory=set)
    """The snapshot's pending work that has been admitted."""


@dataclass
class Observer:
    """Tries every job on the same state: a lab is replaced as soon as a job has left it changed."""

    target: Target
    inputs: DiffInputs
    initial_state: PathContents
    applies_change: bool = False
    compares_releases: bool = False
    """Rejections in `initial_state` are recorded, and each outcome includes its placement."""

    def observe_jobs(self, jobs: Sequence[SampleJob], captures_state: bool) -> Observation:
        observation: Observation | None = None
        while observation is None or len(observation.outcomes) < len(jobs):
            with open_lab(self.target, plan_lab(self.target, self.inputs, self.initial_state)) as story:
                new_observation = self._load_lab(story)
                if observation is None:
                    observation = new_observation
                    if captures_state:
                        observation.state = capture_contents(story)
                for job in jobs[len(observation.outcomes) :]:
                    outcome, is_lab_reusable = run_sample_job(story, job, with_placement=self.compares_releases)
                    observation.outcomes.append(outcome)
                    if not is_lab_reusable:
                        break
                verify_scenario(story)
        return observation

    def _load_lab(self, story: Story) -> Observation:
        inputs, replayer = self.inputs, story.get_singleton(WorkReplayer)
        load_errors = load_contents(story, self.initial_state, allow_rejections=self.compares_releases)
        rejections, unapplied_changes = _apply_change(story, inputs) if self.applies_change else ([], [])
        return Observation(
            read_stored_objects(story, [*inputs.old.setup_documents, *inputs.new.setup_documents]),
            set(replayer.get_eviction_messages()),
            rejections,
            unapplied_changes,
            {get_identity(error.document): str(error) for error in load_errors if error.document},
            started_work=set(replayer.list_started_work()),
        )


def observe_configurations(*observers: Observer) -> list[Observation]:
    """Run `observers` concurrently. A job mostly waits for Kueue, so each divides many jobs among several labs."""
    task_lists = []
    for observer in observers:
        target, jobs = observer.target, observer.inputs.jobs
        # An installation reports its progress and handles interrupts in the main thread.
        target.check_and_install(plan_lab(target, observer.inputs, observer.initial_state).requirements)
        batch_size = max(MIN_JOBS_PER_LAB, math.ceil(len(jobs) / target.max_concurrent_clusters))
        batches = list(batched(jobs, batch_size, strict=False)) or [()]
        task_lists.append([partial(observer.observe_jobs, batch, not index) for index, batch in enumerate(batches)])
    results = iter(run_lab_tasks([task for tasks in task_lists for task in tasks]))
    observations = []
    for tasks in task_lists:
        parts = list(islice(results, len(tasks)))
        observations.append(replace(parts[0], outcomes=[outcome for part in parts for outcome in part.outcomes]))
    return observations


def plan_lab(target: Target, inputs: DiffInputs, initial_state: PathContents) -> Story:
    plan = plan_contents(target, initial_state)
    plan.get_singleton(ObjectApplier).register_documents(inputs.new.setup_documents)
    if inputs.old.header:
        plan.get_singleton(ProvenanceTracker).require_known_namespaces(inputs.new.setup_documents)
    plan_jobs(plan, inputs.jobs)
    return plan


def _apply_change(story: Story, inputs: DiffInputs) -> tuple[list[str], list[str]]:
    """Apply NEW. Return the rejections, and the field changes in NEW that have not taken effect."""
    api, applier, documents = story.stage.api, story.get_singleton(ObjectApplier), inputs.new.setup_documents
    identities = set(map(get_identity, documents))
    dropped_documents = [
        document
        for document in inputs.old.setup_documents
        if document.group != KUEUE_GROUP and get_identity(document) not in identities and inputs.is_pruned(document)
    ]
    errors = []
    if dropped_documents:
        judge_of(story).event()
        errors = applier.remove_documents(dropped_documents).rejections
    applier.register_documents(documents)
    rejections = list(map(str, [*errors, *applier.apply_and_wait(documents)]))
    old_documents, unapplied_changes = {get_identity(document): document for document in inputs.old.setup_documents}, []
    for document in documents:
        if old_document := old_documents.get(get_identity(document)):
            is_rejected = any(f"refuses {document}:" in rejection for rejection in rejections)
            unapplied_changes += describe_unapplied_changes(api, old_document, document, is_rejected)
    if inputs.prune:
        applier.prune_objects(documents)
    return rejections, unapplied_changes
