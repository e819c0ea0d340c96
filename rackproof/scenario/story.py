"""The scenario context: the state that a scenario's steps have built so far.

Each scenario is executed twice. The planning pass has no cluster, and ends each step at its first access to `stage`.
This finds the scenario's errors and requirements before any cluster starts. A step must therefore validate its
arguments, register entities and declare requirements first, and access `stage` last.
"""

import secrets
import string
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rackproof.errors import InfrastructureError
from rackproof.kube.objects import HOSTNAME_LABEL
from rackproof.requirements import Requirements, deep_merge
from rackproof.scenario.cast import Cast
from rackproof.scenario.names import NameMapper
from rackproof.scenario.plan import Declarations, ScenarioPlan
from rackproof.scenario.stage import Stage
from rackproof.targets.profile import Profile


class PlanningInterrupt(BaseException):
    """Ends a step in the planning pass. Not an `Exception`, so that a step's `except Exception` cannot catch it."""


class Story:
    def __init__(self, profile: Profile, folder: Path, scheduler_types: Sequence[type[Any]]) -> None:
        self.profile, self.folder = profile, folder
        self.scheduler_types = scheduler_types
        """The subclasses of `Scheduler` that work may name. The first is the default for queues."""
        self.id = "".join(secrets.choice(string.ascii_lowercase) for _ in range(8))
        self.names = NameMapper(self.id)
        self.cast, self.requirements, self.declarations = Cast(), Requirements(), Declarations()
        self.levels = {**profile.levels, "node": HOSTNAME_LABEL}
        """The node label key of each topology level, widest first."""
        self.postconditions: list[Callable[[], None]] = []
        """Run after the last step, if all steps passed."""
        self.finalizers: list[Callable[[], None]] = []
        """Run in reverse order, before the scenario's objects are deleted."""
        self.notes: list[str] = []
        """Facts about the scenario's inputs that reports show with its outcome."""
        self.block_index = 0
        """Identifies the current run of consecutive steps of one type: Given, When or Then."""
        self.step_callbacks: list[Callable[[], None]] = []
        """Run after each step that passes."""
        self._plan: ScenarioPlan | None = None
        self._stage: Stage | None = None
        self._singletons: dict[object, Any] = {}

    def create_live_context(self, stage: Stage) -> Story:
        """Return the context that executes this planned scenario in `stage`."""
        story = Story(self.profile, self.folder, self.scheduler_types)
        story.id, story._plan, story._stage = self.id, self.plan, stage
        story.names = NameMapper(self.id, self.names.sortable_names, self.names.preserves_names)
        return story

    @property
    def is_planning(self) -> bool:
        return self._plan is None

    @property
    def plan(self) -> ScenarioPlan:
        """What all the scenario's steps declare. In the planning pass, what the steps so far have declared."""
        return self._plan or ScenarioPlan(
            self.requirements, self.declarations, frozenset(self.cast.list_entity_types())
        )

    @property
    def stage(self) -> Stage:
        if self._stage is None:
            raise PlanningInterrupt
        return self._stage

    def get_singleton[T](self, factory: Callable[[Story], T]) -> T:
        """Return this scenario's instance from `factory`, creating it on first use."""
        if factory not in self._singletons:
            self._singletons[factory] = factory(self)
        instance: T = self._singletons[factory]
        return instance

    def add_postcondition(self, postcondition: Callable[[], None]) -> None:
        """Register `postcondition`, unless it is registered already."""
        if postcondition not in self.postconditions:
            self.postconditions.append(postcondition)

    def need(self, *components: str) -> None:
        self.requirements.components.update(components)
        for component in components:
            if self._stage and component not in self._stage.connection.versions:
                raise InfrastructureError(f"This cluster runs no {component}. Tag the scenario @needs:{component}.")

    def require_settings(self, component: str, settings: dict[str, Any]) -> None:
        """Require process-wide `settings` of `component`. They apply from the start of the scenario."""
        self.need(component)
        self.requirements.settings = deep_merge(self.requirements.settings, {component: settings})
