"""OpenShift's project node selector, translated for the upstream PodNodeSelector admission plugin."""

from rackproof.kube.resources import Object

PROJECT_NODE_SELECTOR = "openshift.io/node-selector"
UPSTREAM_NODE_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector"


def get_project_node_selector(namespace: Object) -> object:
    annotations = namespace["metadata"].get("annotations")
    return annotations.get(PROJECT_NODE_SELECTOR) if isinstance(annotations, dict) else None


def translate_node_selector(namespace: Object) -> None:
    """Add the upstream annotation in place. An existing one has precedence, as in OpenShift."""
    if selector := get_project_node_selector(namespace):
        namespace["metadata"]["annotations"].setdefault(UPSTREAM_NODE_SELECTOR, selector)
