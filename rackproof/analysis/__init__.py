"""Answer questions about a cluster: compute a candidate answer, and confirm it with the real Kueue in a lab."""
