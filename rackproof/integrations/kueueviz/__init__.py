"""Scenario support for KueueViz, Kueue's dashboard."""
