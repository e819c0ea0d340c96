"""The implementations of `Scheduler`. Each package is independent of the others."""
