"""A replica of the user's cluster: their nodes, queues and manifests, on a dedicated control plane."""
