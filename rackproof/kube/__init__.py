"""A Kubernetes API client that uses plain dicts, and a journal of watch events."""
