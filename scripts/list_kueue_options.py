"""Regenerate rackproof/files/kueue_options.json: `python scripts/list_kueue_options.py KUEUE_GIT_DIRECTORY`."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from packaging.version import Version

from rackproof.files.configuration import LAB_MANAGED_KEYS
from rackproof.files.kueue_options import TABLE_PATH

OLDEST_RELEASE = Version("0.6")


def run_git(*arguments: str) -> str:
    """Return the output, which is empty if a path does not exist in a release."""
    return subprocess.run(["git", "-C", sys.argv[1], *arguments], capture_output=True, text=True).stdout


def list_settings(tag: str) -> Iterator[str]:
    sources = (run_git("show", f"{tag}:apis/config/{name}/configuration_types.go") for name in ("v1beta2", "v1beta1"))
    structs = dict(re.findall(r"^type (\w+) struct \{(.*?)^\}", next(filter(None, sources)), re.MULTILINE | re.DOTALL))

    def list_paths(struct: str, prefix: str) -> Iterator[str]:
        for go_type, key in re.findall(r'^\t\w+ +[\[\]*]*(\S+) +`json:"(\w+)', structs.get(struct, ""), re.MULTILINE):
            if prefix + key not in LAB_MANAGED_KEYS:
                yield prefix + key
                yield from list_paths(go_type, f"{prefix}{key}.")

    return list_paths("Configuration", "")


def list_gate_values(tag: str) -> Iterator[str]:
    """Yield `Name=true` and `Name=false` for each gate, or only the default if the gate is locked."""
    source = re.sub(r"//.*", "", run_git("show", f"{tag}:pkg/features/kube_features.go"))
    table = re.split(r"\nvar default\w*FeatureGates ", source)[1].partition("\n}\n")[0]
    for name, versioned_specs in re.findall(r"^\t(\w+): +(\{.*?)(?=^\t\w|\Z)", table, re.MULTILINE | re.DOTALL):
        default, attributes = re.findall(r"\bDefault: (\w+)(.*)", versioned_specs)[-1]
        for value in [default] if "LockToDefault: true" in attributes else ["true", "false"]:
            yield f"{name}={value}"


def list_frameworks(tag: str) -> list[str]:
    lines = run_git("grep", "-hE", r'\bFrameworkName += "', tag, "--", "pkg/controller/jobs")
    return re.findall(r'"(.+)"', lines)


def format_specifier(supported: list[Version], releases: list[Version]) -> str:
    """Return a version specifier for `supported`, with no upper bound if it includes the latest release."""
    later_releases = [release for release in releases if release > supported[-1]]
    clauses = [f">={supported[0]}", *(f"<{release}" for release in later_releases[:1])]
    intermediate_releases = [release for release in releases if supported[0] < release < supported[-1]]
    for minor, group in groupby(intermediate_releases, key=lambda release: release.minor):
        unsupported = [release for release in group if release not in supported]
        if any(release.minor == minor for release in supported):
            clauses += [f"!={release}" for release in unsupported]
        else:
            clauses.append(f"!=0.{minor}.*")
    return ",".join(clauses)


def main() -> None:
    tags = re.findall(r"^v[\d.]+$", run_git("tag"), re.MULTILINE)
    if not (releases := sorted(release for release in map(Version, tags) if release >= OLDEST_RELEASE)):
        sys.exit(f"{sys.argv[1]} has no release tags of Kueue.")
    table = {}
    for section, list_names in {
        "settings": list_settings,
        "gates": list_gate_values,
        "frameworks": list_frameworks,
    }.items():
        releases_by_name = defaultdict(list)
        for release in releases:
            for name in list_names(f"v{release}"):
                releases_by_name[name].append(release)
        table[section] = {name: format_specifier(releases_by_name[name], releases) for name in sorted(releases_by_name)}
    TABLE_PATH.write_text(json.dumps(table, indent=1) + "\n")


if __name__ == "__main__":
    main()
