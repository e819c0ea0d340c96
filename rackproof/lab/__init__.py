"""A private Kubernetes cluster that runs as local processes."""
