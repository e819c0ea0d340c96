apiVersion: v1
kind: ConfigMap
metadata:
  name: job-size
  namespace: policies
data:
  maxPods: "8"
