"""Components other than schedulers that a scenario can use. Each package is independent of the others."""
