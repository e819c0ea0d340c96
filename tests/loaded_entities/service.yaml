apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: all, namespace: llm}
spec:
  maxUnavailable: 0
  selector:
    matchLabels: {app: chat}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
  namespace: llm
  labels: {kueue.x-k8s.io/queue-name: training}
spec:
  replicas: 1
  selector:
    matchLabels: {app: chat}
  template:
    metadata:
      labels: {app: chat}
    spec:
      containers:
        - name: main
          image: example.com/chat
          resources:
            limits: {nvidia.com/gpu: 4}
