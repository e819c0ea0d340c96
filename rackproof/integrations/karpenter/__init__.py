"""Karpenter node pools, the workloads on their nodes, and node retirement."""
