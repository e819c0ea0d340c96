"""Messages that explain why a user's manifest is outside any quota or can never start."""

SUSPENDED_MESSAGE = "It is suspended, and Kueue does not manage it, so nothing will start it."


def describe_unmanaged_work(queue: str | None, kind: str, namespace: str) -> str:
    if not queue:
        return "It is outside any quota, and has no Workload: it has no label kueue.x-k8s.io/queue-name."
    return (
        f'It is outside any quota, and has no Workload: it names the queue "{queue}", '
        f'but Kueue is not configured to manage a {kind} in the namespace "{namespace}".'
    )


def describe_rejected_pods(api_message: str) -> str:
    return f"The cluster refuses its pods: {api_message}."


def describe_missing_priority_class(name: str) -> str:
    return f'Kueue makes no Workload for it, since there is no WorkloadPriorityClass "{name}".'


def describe_incomplete_group(pod_count: int, expected_count: int) -> str:
    return f"Kueue makes no Workload for it, since the group has {pod_count} of its {expected_count} pods."


def suggest_admission_plugin(plugin: str) -> str:
    return (
        "Some clouds let a pod that asks for GPUs past the taint of GPU nodes. "
        f'If yours does, say: the admission plugin "{plugin}" is turned on.'
    )
