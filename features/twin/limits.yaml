apiVersion: v1
kind: LimitRange
metadata:
  name: small-pods
  namespace: llm
spec:
  limits:
    - type: Container
      max: {nvidia.com/gpu: 2}
