"""Configure and restart the Kueue controller process."""

import re

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from rackproof.errors import Mistake, Unsupported
from rackproof.files.kueue_options import GATE, list_options
from rackproof.kube.api import InternalServerError
from rackproof.kube.resources import Object
from rackproof.requirements import ClusterOperation
from rackproof.scenario.judge import judge_of
from rackproof.scenario.story import Story
from rackproof.scenario.value_parsers import ResourceList
from rackproof.schedulers.kueue import api as kueue
from rackproof.schedulers.kueue.cycle_probe import CycleProbe

POLL_INTERVAL_SECONDS = 0.1
RESTART_TIMEOUT_SECONDS = 300


def set_feature_gate(story: Story, gate: str, is_enabled: bool) -> None:
    if not re.fullmatch(r"[A-Za-z0-9]+", gate):
        raise Mistake(f'"{gate}" is not the name of a feature gate, such as "TASBalancedPlacement".')
    settings = {"featureGates": {gate: is_enabled}}
    for option in list_options(settings):
        if suggestion := option.find_intended_name():
            raise Mistake(f'Kueue has no feature gate "{gate}". Did you mean "{suggestion}"?')
    require_settings(story, settings)


def require_settings(story: Story, settings: Object) -> None:
    """Declare `settings`, and the releases of Kueue that accept them. Any other release would exit at startup."""
    for option in list_options(settings):
        if option.category == GATE and (option.releases is None or "kueue" in story.profile.sources):
            continue  # A custom build or a later release may have it, so the binary decides.
        if option.releases is None:
            raise Unsupported(f"No release of Kueue that Rackproof knows accepts the {option.description}.")
        requirement = ("kueue", option.releases)
        story.requirements.versions.append(requirement)
        # Several options can have the same releases.
        reason, existing_reasons = (
            f"It uses Kueue's {option.description}.",
            story.requirements.version_reasons.get(requirement, ""),
        )
        if reason not in existing_reasons:
            story.requirements.version_reasons[requirement] = f"{existing_reasons} {reason}".strip()
    story.require_settings("kueue", settings)


def add_resource_transformation(story: Story, input_quantities: ResourceList, output_quantities: ResourceList) -> None:
    if list(input_quantities.values()) != ["1"]:
        raise Mistake("Give the price of exactly one of something, such as 1 GPU.")
    transformations = story.requirements.settings.get("kueue", {}).get("resources", {}).get("transformations", [])
    transformation = {"input": next(iter(input_quantities)), "strategy": "Retain", "outputs": output_quantities}
    story.require_settings("kueue", {"resources": {"transformations": [*transformations, transformation]}})


def restart_kueue(story: Story) -> None:
    """Restart Kueue, and wait until it completes a scheduling cycle."""
    story.need("kueue")
    story.requirements.exclusive = True
    story.requirements.operations.add(ClusterOperation.RESTART)
    judge_of(story).event()
    story.stage.connection.restart_process("kueue")
    _wait_for_webhooks(story)
    story.get_singleton(CycleProbe).wait_for_cycle(stop_condition=lambda: False)


@retry(
    retry=retry_if_exception_type(InternalServerError),
    stop=stop_after_delay(RESTART_TIMEOUT_SECONDS),
    wait=wait_fixed(POLL_INTERVAL_SECONDS),
    reraise=True,
)
def _wait_for_webhooks(story: Story) -> None:
    """Poll with dry-run requests until Kueue's webhooks respond. Their availability cannot be watched."""
    story.stage.journal.raise_if_failed()
    story.stage.api.create(kueue.FLAVOR, {"metadata": {"name": f"{story.id}-probe"}}, dryRun="All")
