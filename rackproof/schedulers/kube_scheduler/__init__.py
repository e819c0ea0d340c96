"""kube-scheduler, which binds the pods that name no other scheduler."""
