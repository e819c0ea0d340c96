"""Read users' manifests, and write snapshots."""
