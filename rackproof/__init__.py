"""Test the guarantees of a Kubernetes batch cluster against the real schedulers."""
