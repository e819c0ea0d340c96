"""Parse the values that steps and table cells share, such as resource lists, labels and taints."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from rackproof.errors import Mistake, build_unknown_name_error
from rackproof.formatting import GPU_MEMORY, GPU_PARTITION
from rackproof.kube.resources import Object

type ResourceList = dict[str, str]
"""A Kubernetes quantity for each resource name."""

MAX_COUNT = 20_000
"""The maximum number of nodes in a scenario, and of pods in one job."""

INTEGER_PATTERN = r"[0-9]{1,3}(?:,[0-9]{3})+|[0-9]{1,15}"
DECIMAL_PATTERN = r"[0-9]{1,15}(?:\.[0-9]{1,3})?"
BYTES_PATTERN = rf"(?:{INTEGER_PATTERN}|{DECIMAL_PATTERN})(?:[KMGTP]i|[kMGTP])"
LABEL_VALUE_PATTERN = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
LABEL_KEY_PATTERN = rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{LABEL_VALUE_PATTERN}"
UNITS = ("GPUs", "CPUs", "of memory", "of storage", "of example.com/device")
TAINT_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")


@dataclass(frozen=True)
class Placement:
    mode: str
    """One of "required", "preferred" and "unconstrained"."""
    level: str | None = None


@dataclass(frozen=True)
class SliceConstraint:
    size: int
    level: str


def parse_integer(text: str, minimum: int = 0, maximum: int = MAX_COUNT) -> int:
    if not re.fullmatch(rf"-?(?:{INTEGER_PATTERN})", text):
        raise Mistake(f'"{text}" is not a whole number.')
    number = int(text.replace(",", ""))
    if not minimum <= number <= maximum:
        raise Mistake(f"{text} is out of range: it must be from {minimum:,} to {maximum:,}.")
    return number


def parse_count(text: str) -> int:
    return parse_integer(text, minimum=1)


def parse_choice(description: str, text: str, choices: Collection[str]) -> str:
    """Return the element of `choices` that equals `text`, ignoring case and extra whitespace."""
    match = next(
        (candidate for candidate in choices if candidate.casefold() == " ".join(text.split()).casefold()), None
    )
    if match is None:
        raise build_unknown_name_error(description, text, choices)
    return match


def parse_boolean(text: str) -> bool:
    return parse_choice("answer", text, ("yes", "no")) == "yes"


def parse_seconds(text: str) -> float:
    match = re.fullmatch(rf"({DECIMAL_PATTERN})\s*(ms|s|m|h)", text)
    if not match:
        raise Mistake(f'"{text}" is not a length of time. Write one like 500ms, 2s, 5m or 1h.')
    return float(match[1]) * {"ms": 0.001, "s": 1, "m": 60, "h": 3600}[match[2]]


def parse_integer_seconds(text: str) -> int:
    duration_seconds = parse_seconds(text)
    if duration_seconds < 1 or not duration_seconds.is_integer():
        raise Mistake(f'"{text}" is not a whole number of seconds, from 1s up.')
    return int(duration_seconds)


def split_items(text: str) -> list[str]:
    """Split `text` at commas, and drop empty items."""
    return [item.strip() for item in text.split(",") if item.strip()]


def parse_resource_list(text: str, gpu_resource: str) -> ResourceList:
    """Parse `text` as a ResourceList. `gpu_resource` is the resource name for the unit "GPU"."""
    result: ResourceList = {}
    if match := re.search(r"(?<![/\w.,-])[0-9]+(?:,[0-9]{3})*,(?![0-9]{3}(?![0-9]))[0-9]+", text):
        raise Mistake(f'In "{match[0]}", a comma may only separate thousands. Write a fraction with a point: 1.5.')
    for item in re.split(r"\s*,\s*and\s+|\s+and\s+|\s*,(?!(?<=[0-9],)[0-9]{3}(?![0-9]))\s*", text.strip()):
        resource, quantity = _parse_resource_quantity(item, gpu_resource)
        if resource in result:
            raise Mistake(f'"{text}" gives {resource} twice.')
        result[resource] = quantity.replace(",", "")
    return result


def normalize_units(text: str) -> str:
    """Respell the typed forms of a unit in `text`, such as `80 GiB memory` and `8GPUs`."""
    text = re.sub(r"(?<=[0-9])\s*([KMGTP])iB?\b", lambda match: f"{match[1].upper()}i", text, flags=re.IGNORECASE)
    text = re.sub(r"^(\S+)\s+(?:of\s+)?(?:memory|RAM)$", r"\1 of memory", text, flags=re.IGNORECASE)
    return re.sub(r"^([0-9,.]+m?)(?=[GC]PUs?$)", r"\1 ", text, flags=re.IGNORECASE)


def _parse_resource_quantity(item: str, gpu_resource: str) -> tuple[str, str]:
    quantity, *words = (item if "/" in item else normalize_units(item)).split() or [""]
    unit = " ".join(words)
    match unit.casefold():
        case "gpu" | "gpus":
            resource, pattern, example = gpu_resource, INTEGER_PATTERN, "8 GPUs"
        case "cpu" | "cpus":
            resource, pattern, example = (
                "cpu",
                rf"{INTEGER_PATTERN}|{DECIMAL_PATTERN}|[0-9]{{1,15}}m",
                "2 CPUs or 500m CPU",
            )
        case "of memory":
            resource, pattern, example = "memory", f"0|{BYTES_PATTERN}", "4Gi of memory or 512Mi of memory"
        case "gpu partition" | "gpu partitions":
            resource, pattern, example = GPU_PARTITION, INTEGER_PATTERN, "2 GPU partitions"
        case "of gpu memory":
            resource, pattern, example = GPU_MEMORY, f"0|{BYTES_PATTERN}", "80Gi of GPU memory"
        case "of storage":
            resource, pattern, example = "ephemeral-storage", f"0|{BYTES_PATTERN}", "100Gi of storage"
        case _ if re.fullmatch(rf"of (?=.*/){LABEL_KEY_PATTERN}", unit):
            resource, pattern, example = words[1], INTEGER_PATTERN, f"2 {unit}"
        case "":
            raise Mistake(f'"{item}" is not an amount. Write one like 8 GPUs, 500m CPU or 4Gi of memory.')
        case _ if match := re.search(r"[0-9]\s*([KMGTP])B?\b", item, re.IGNORECASE):
            unit_prefix = match[1].upper()
            raise Mistake(
                f'"{item}" is not an amount. Write it like 4{unit_prefix}i of memory, in powers of 1,024, '
                f"or 4{unit_prefix.replace('K', 'k')} of memory, in powers of 1,000."
            )
        case _:
            raise build_unknown_name_error("unit", unit, UNITS)
    if not re.fullmatch(pattern, quantity):
        raise Mistake(f'"{item}" is not an amount. Write it like {example}.')
    return resource, quantity


def parse_labels(text: str) -> dict[str, str]:
    result: dict[str, str] = {}
    for item in split_items(text) or [text]:
        match = re.fullmatch(rf"({LABEL_KEY_PATTERN})\s*=\s*({LABEL_VALUE_PATTERN})?", item)
        if not match:
            raise Mistake(f'"{item}" is not a label. Write key=value, in letters, digits, "-", "_" and ".".')
        if match[1] in result:
            raise Mistake(f'"{text}" gives the label {match[1]} twice.')
        result[match[1]] = match[2] or ""
    return result


def parse_label_key(text: str) -> str:
    if not re.fullmatch(LABEL_KEY_PATTERN, text):
        raise Mistake(f'"{text}" is not the key of a label. Write one like "model", with no value.')
    return text


def parse_taints(text: str) -> list[Object]:
    result = []
    for item in split_items(text) or [text]:
        match = re.fullmatch(rf"({LABEL_KEY_PATTERN})\s*(?:=\s*({LABEL_VALUE_PATTERN})?)?\s*:\s*(\w+)", item)
        if not match:
            raise Mistake(f'"{item}" is not a taint. Write key=value:Effect, such as spot=true:NoSchedule.')
        result.append(
            {"key": match[1], "value": match[2] or "", "effect": parse_choice("effect", match[3], TAINT_EFFECTS)}
        )
    return result


def parse_tolerations(text: str) -> list[Object]:
    return [{**taint, "operator": "Equal"} for taint in parse_taints(text)]


def parse_level(text: str, levels: Collection[str]) -> str:
    """Return the element of `levels` that `text` names, in singular or plural form."""
    return parse_choice("level", text if text in levels else singularize(text), levels)


def singularize(word: str) -> str:
    return re.sub(r"(?<=ch|sh|ss)es$|(?<=x)es$|(?<!s)s$", "", word, flags=re.IGNORECASE)


def parse_placement(text: str, levels: Collection[str]) -> Placement:
    match text.casefold().split():
        case ["anywhere"]:
            return Placement("unconstrained")
        case ["required", "in", "one", *words] | ["in", "one", *words] if words:
            return Placement("required", parse_level(" ".join(words), levels))
        case ["preferably", "in", "one", *words] if words:
            return Placement("preferred", parse_level(" ".join(words), levels))
    # No closest match, since that of "not in one rack" would be its opposite.
    raise Mistake(
        f'Unknown placement "{text}". The choices are "required in one rack", "preferably in one rack", "anywhere".'
    )


def parse_slices(text: str, levels: Collection[str]) -> list[SliceConstraint]:
    result = []
    for item in split_items(text) or [text]:
        match = re.fullmatch(r"(\S+)\s+pods?\s+per\s+(.+)", item, re.IGNORECASE)
        if not match:
            raise Mistake(f'"{item}" is not a size of slice. Write one like 2 pods per rack.')
        result.append(SliceConstraint(parse_count(match[1]), parse_level(match[2], levels)))
    return result
