"""Kueue: admission, quotas, flavors and topology-aware placement."""
