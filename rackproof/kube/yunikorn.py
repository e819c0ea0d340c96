"""The namespace, name and key of YuniKorn's queue ConfigMap."""

CONFIG_NAMESPACE, CONFIG_NAME, QUEUES_KEY = "yunikorn", "yunikorn-configs", "queues.yaml"
