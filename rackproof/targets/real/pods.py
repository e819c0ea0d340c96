"""Real pods that a scenario controls through annotations, and that meet the restricted Pod Security Standard."""

from rackproof.kube.resources import Object
from rackproof.targets.profile import Profile

FINISH_ANNOTATION, STOP_DELAY_ANNOTATION = "rackproof.test/finish", "rackproof.test/shutdown-duration"
ANNOTATIONS_MOUNT_PATH = "/annotations"
# The kubelet projects the two annotations into files, so controlling a pod needs no exec or network access.
SCRIPT = """\
cd "$1" || exit 1
trap 'read -r time < shutdown-duration; sleep "${time:-0}"; exit 143' TERM
until [ -s finish ]; do sleep 0.2 & wait $!; done
"""
RAY_IMAGE_GROUP = 100
RAY_ENVIRONMENT = [{"name": "HOME", "value": "/tmp"}, {"name": "USER", "value": "ray"}]


def convert_to_ray_pod_spec(pod_spec: Object, image: str) -> Object:
    """Return `pod_spec` with the Ray `image` and no command, since KubeRay starts Ray and probes it.

    Ray's images install it in /home/ray, which only user 1000 may write and only group 100 may also read. With that
    group and another home directory, it starts as any user, including one that OpenShift assigns.
    """
    containers = [
        {key: value for key, value in container.items() if key != "command"}
        | {"image": image, "env": [*RAY_ENVIRONMENT, *container.get("env", ())]}
        for container in pod_spec["containers"]
    ]
    security_context = {"supplementalGroups": [RAY_IMAGE_GROUP], **pod_spec.get("securityContext", {})}
    return {**pod_spec, "containers": containers, "securityContext": security_context}


def build_real_pod_spec(profile: Profile) -> Object:
    files = [
        {"path": key.partition("/")[2], "fieldRef": {"fieldPath": f"metadata.annotations['{key}']"}}
        for key in (FINISH_ANNOTATION, STOP_DELAY_ANNOTATION)
    ]
    container = {
        "name": "main",
        "image": profile.image,
        "command": ["sh", "-c", SCRIPT, "sh", ANNOTATIONS_MOUNT_PATH],
        "volumeMounts": [{"name": "annotations", "mountPath": ANNOTATIONS_MOUNT_PATH, "readOnly": True}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    user_settings = {} if profile.user == "assigned" else {"runAsUser": profile.user}
    return {
        "containers": [container],
        "volumes": [{"name": "annotations", "downwardAPI": {"items": files}}],
        "automountServiceAccountToken": False,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}, **user_settings},
        "tolerations": build_tolerations(profile),
    }


def build_tolerations(profile: Profile) -> list[Object]:
    return [
        {"operator": "Exists" if toleration.value is None else "Equal", **toleration.model_dump(exclude_none=True)}
        for toleration in profile.tolerations
    ]
