"""Cached etcd data with the CRDs installed, built once per set of versions. It contains no credentials."""

import hashlib
import json
import shutil
import signal
from pathlib import Path
from typing import Any

import filelock
from packaging.version import Version

from rackproof.kube.objects import is_condition_true
from rackproof.kube.resources import CRD
from rackproof.lab.components import ETCD, KUBERNETES
from rackproof.lab.definition import ComponentDefinition
from rackproof.lab.environment import LOOPBACK, LabEnvironment
from rackproof.lab.webhooks import build_webhook_conversion
from rackproof.programs.base import get_cache_directory
from rackproof.programs.ownership import MARKER_NAME, list_owned_directories, mark_owned

CACHE_FORMAT_VERSION = 2
MAX_CACHE_ENTRIES = 24
SELECTABLE_FIELDS_MIN_VERSION = Version("1.30")
"""Earlier API servers reject the CRD field `selectableFields`. Kueue 0.19 has it, and runs without it."""
PLACEHOLDER_CONVERSION = build_webhook_conversion({"url": f"https://{LOOPBACK}:1"})
"""A single-version CRD needs no conversion, but Kueue does not start without a conversion webhook."""


def initialize_etcd_data(lab: LabEnvironment) -> None:
    """Copy the cached etcd data into the lab directory, after building it on a cache miss."""
    crds = {
        component.name: [component.crd_patterns, _should_drop_old_apis(lab, component)] for component in lab.components
    }
    key = hashlib.sha256(
        json.dumps([CACHE_FORMAT_VERSION, lab.spec.versions, crds, lab.spec.custom_files], sort_keys=True).encode()
    ).hexdigest()[:16]
    cache_entry, data_directory = get_cache_directory() / "prepared" / key, lab.directory / ETCD.data_directory_name
    cache_entry.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(cache_entry.with_suffix(".lock")):
        if not cache_entry.exists():
            _install_crds(lab)
            _store_cache_entry(data_directory, cache_entry)
            shutil.rmtree(data_directory)
            _evict_least_recently_used(cache_entry.parent)
        # `key` is a hash of Rackproof's own input, so it owns the directory even if an earlier release left it
        # unmarked.
        mark_owned(cache_entry)
        cache_entry.touch()
        shutil.copytree(cache_entry, data_directory, ignore=shutil.ignore_patterns(MARKER_NAME))


def _install_crds(lab: LabEnvironment) -> None:
    ETCD.start(lab)
    KUBERNETES.start_api_server(lab)
    for component in lab.components:
        for crd in lab.load_crds(component):
            if _should_drop_old_apis(lab, component):
                storage_versions = [version for version in crd["spec"]["versions"] if version["storage"]]
                crd["spec"] |= {"versions": storage_versions, "conversion": PLACEHOLDER_CONVERSION}
            for version in crd["spec"]["versions"]:
                _drop_descriptions(version["schema"]["openAPIV3Schema"])
                if Version(lab.get_version(KUBERNETES)) < SELECTABLE_FIELDS_MIN_VERSION:
                    version.pop("selectableFields", None)
            lab.api.create(CRD, crd)
    lab.wait_until("kube-apiserver", lambda: all(is_condition_true(crd, "Established") for crd in lab.api.items(CRD)))
    lab.processes.stop_process("kube-apiserver")
    lab.processes.stop_process("etcd", signal.SIGTERM)


def _should_drop_old_apis(lab: LabEnvironment, component: ComponentDefinition) -> bool:
    """Return whether to drop the non-storage versions of the CRDs of `component`.

    The API server converts and caches each write once per CRD version, whether or not that version is served.
    """
    return component.has_unused_api_versions and not lab.spec.old_apis


def _drop_descriptions(schema: dict[str, Any]) -> None:
    """Remove the descriptions from `schema`. They are 80% of a CRD, have no effect, and slow every start."""
    schema.pop("description", None)
    for subschema in [*schema.get("properties", {}).values(), schema.get("items"), schema.get("additionalProperties")]:
        if isinstance(subschema, dict):
            _drop_descriptions(subschema)


def _store_cache_entry(data_directory: Path, cache_entry: Path) -> None:
    staging_directory = cache_entry.with_suffix(".partial")
    shutil.rmtree(staging_directory, ignore_errors=True)
    shutil.copytree(data_directory, staging_directory, ignore=shutil.ignore_patterns("*.tmp"))
    for wal_file in staging_directory.glob("member/wal/*.wal"):
        # etcd pads its write-ahead log to 64 MB with zeros, and needs only enough of them to mark the end.
        wal_file.write_bytes(wal_file.read_bytes().rstrip(b"\0") + bytes(4096))
    staging_directory.rename(cache_entry)


def _evict_least_recently_used(cache_root: Path) -> None:
    for cache_entry in sorted(list_owned_directories(cache_root), key=lambda path: path.stat().st_mtime)[
        :-MAX_CACHE_ENTRIES
    ]:
        evicted_entry = cache_entry.rename(cache_entry.with_suffix(".doomed"))
        shutil.rmtree(evicted_entry)
