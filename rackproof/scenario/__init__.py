"""Scenario entities, the operations on them, and synchronization with the cluster's controllers."""
