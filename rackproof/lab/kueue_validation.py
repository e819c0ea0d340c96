"""Validate a Configuration with the Kueue binary itself, which also covers custom builds and future releases.

Kueue loads, logs and validates its Configuration before it reads its kubeconfig, so it needs no cluster for this.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import yaml

from rackproof.errors import InfrastructureError, Mistake, Unsupported
from rackproof.kube.resources import Object

TIMEOUT_SECONDS = 300
MISSING_KUBECONFIG = "missing-kubeconfig"
GATE_ERROR_PATTERN = re.compile(r"feature.?gate", re.IGNORECASE)
GATE_ERROR_PREFIX = re.compile(r"conflicting feature gates detected: |featureGates: Invalid value: (\{.*?\}|\S+): ")


def resolve_configuration(binary: Path, version: str, configuration: Object) -> Object | None:
    """Return `configuration` with the defaults of `binary`, or None if it does not log them.

    Raise Unsupported if it rejects a feature gate, and Mistake if it rejects another setting.
    """
    records = _run_without_cluster(binary, json.dumps(configuration))
    errors = (str(record.get("error") or record.get("msg")) for record in records if record.get("level") == "error")
    if (error := next(errors, None)) and MISSING_KUBECONFIG not in error:
        if GATE_ERROR_PATTERN.search(error):
            raise Unsupported(f"Kueue {version} rejects the feature gates: {GATE_ERROR_PREFIX.sub('', error)}.")
        raise Mistake(f"Kueue {version} rejects its configuration: {error}.")
    return next((yaml.safe_load(record["config"]) for record in records if "config" in record), None)


@cache
def _run_without_cluster(binary: Path, configuration_text: str) -> list[Object]:
    """Return the log records that `binary` writes until it exits."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "configuration.json").write_text(configuration_text)
        arguments = ["--config=configuration.json", f"--kubeconfig={MISSING_KUBECONFIG}", "--zap-log-level=1"]
        try:
            output = subprocess.run(
                [_prepare_executable(binary, Path(directory)), *arguments],
                cwd=directory,
                env={"HOME": directory},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TIMEOUT_SECONDS,
            ).stderr
        except (OSError, subprocess.TimeoutExpired) as error:
            raise InfrastructureError(f"Could not validate Kueue's configuration: {error}") from None
    records = []
    for line in output.splitlines():
        with suppress(ValueError):
            records += [json.loads(line)] if line.startswith(b"{") else []
    return records


def _prepare_executable(binary: Path, scratch_directory: Path) -> Path:
    """Return `binary`, or an executable copy if it lacks the execute permission, as a downloaded file does."""
    if os.access(binary, os.X_OK):
        return binary
    copy = shutil.copyfile(binary, scratch_directory / binary.name)
    copy.chmod(0o700)
    return copy
