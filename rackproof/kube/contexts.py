"""Open a context of the user's kubeconfig. Only an explicitly named context is used, never the current one."""

import os
from pathlib import Path

import yaml

from rackproof.errors import Mistake, build_unknown_name_error
from rackproof.kube.api import Api
from rackproof.kube.rate_limit import RateLimiter


def get_user_kubeconfig() -> Path:
    """Return the kubeconfig path. It may be a colon-separated list of paths, which the client splits."""
    return Path(os.environ.get("KUBECONFIG") or Path.home() / ".kube/config")


def open_context(context: str, rate_limiter: RateLimiter | None = None, retry_seconds: float = 0) -> Api:
    from kubernetes.config.config_exception import ConfigException
    from kubernetes.config.kube_config import KubeConfigMerger

    kubeconfig = get_user_kubeconfig()
    try:
        merged_config = KubeConfigMerger(str(kubeconfig)).config  # type: ignore[no-untyped-call]
        context_names = [entry["name"] for entry in merged_config["contexts"].value] if merged_config else []
        if context not in context_names:
            raise build_unknown_name_error(f"context of {kubeconfig}", context, context_names)
        return Api(kubeconfig, context, rate_limiter, retry_seconds)
    except yaml.MarkedYAMLError as error:
        # PyYAML's message quotes the value, which may be a token.
        location = f"{mark.name}:{mark.line + 1}" if (mark := error.problem_mark) else kubeconfig
        raise Mistake(
            f"{location}: This is not valid YAML. Check the indentation, or put the value in quotes."
        ) from None
    except (ConfigException, yaml.YAMLError) as error:
        raise Mistake(f"{kubeconfig}: {error}") from None
