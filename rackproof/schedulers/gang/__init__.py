"""What the schedulers that bind the pods of a PodGroup together have in common."""
