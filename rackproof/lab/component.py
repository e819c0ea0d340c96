"""The interface of each component that the lab runs."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from rackproof.lab.definition import ComponentDefinition

if TYPE_CHECKING:
    from rackproof.lab.environment import LabEnvironment


class Component(ComponentDefinition):
    def warm_up(self) -> None:
        """Run the startup work that needs no cluster, while the API server starts."""

    def apply_settings(self, lab: LabEnvironment) -> None:
        """Prepare the stopped component to restart with the settings that a reset has changed."""

    @abstractmethod
    def start(self, lab: LabEnvironment) -> None:
        """Start the component and block until scenarios can use it. Components start concurrently."""
