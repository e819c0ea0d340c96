"""A lab that simulates a user's cluster and is controlled from a test."""

import json
from contextlib import contextmanager, suppress

from rackproof.scenario.lifecycle import open_scenario
from rackproof.scenario.story import PlanningInterrupt, Story
from rackproof.schedulers.registry import create_story
from rackproof.targets import create_target
from rackproof.targets.profile import load_profile

UNSHARED_LAB_STEP = (Story.require_settings, "kubernetes", {"controllers": []})
"""Requires a setting with no effect, so that the lab that other tests share is not reused."""


@contextmanager
def start_cluster_with_steps(directory, *steps):
    """Run `steps` on a new lab and yield the Story. Each step is a function and its arguments after `story`."""
    profile = load_profile("local", directory, {})
    plan = create_story(profile, directory)
    for step, *arguments in steps:
        with suppress(PlanningInterrupt):
            step(plan, *arguments)
    with open_scenario(create_target(profile), plan) as story:
        for step, *arguments in steps:
            step(story, *arguments)
        yield story


def build_production_environment(story, directory):
    """Build environment variables that expose the lab as the kube context `production`."""
    kubeconfig = json.loads(story.stage.connection.directory.kubeconfig.read_text())
    kubeconfig["contexts"][0]["name"] = kubeconfig["current-context"] = "production"
    (directory / "kubeconfig").write_text(json.dumps(kubeconfig))
    return {"KUBECONFIG": str(directory / "kubeconfig")}
