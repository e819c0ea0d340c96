"""NVIDIA's KAI Scheduler."""
