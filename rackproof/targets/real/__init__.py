"""Clusters with real nodes, which a scenario selects and leases instead of creating them."""
