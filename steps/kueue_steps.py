"""Kueue itself."""

from rackproof.phrases import given, when
from rackproof.scenario.story import Story
from rackproof.scenario.value_parsers import ResourceList
from rackproof.schedulers.kueue import process as kueue_process


@given("Kueue has the feature {name} turned on")
def enable_feature_gate(story: Story, name: str) -> None:
    """A feature gate, for the whole scenario."""
    kueue_process.set_feature_gate(story, name, True)


@given("Kueue has the feature {name} turned off")
def disable_feature_gate(story: Story, name: str) -> None:
    kueue_process.set_feature_gate(story, name, False)


@given("Kueue charges {price:amount} for each {unit:amount}")
def add_resource_transformation(story: Story, price: ResourceList, unit: ResourceList) -> None:
    """A resource transformation: work needs quota for the price in addition to its requests."""
    kueue_process.add_resource_transformation(story, unit, price)


@when("Kueue restarts")
def restart_kueue(story: Story) -> None:
    """It is killed. The scenario runs alone."""
    kueue_process.restart_kueue(story)
