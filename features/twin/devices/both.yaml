apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: both, namespace: default}
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu.example.com
            count: 2
---
apiVersion: batch/v1
kind: Job
metadata:
  name: both
  labels: {kueue.x-k8s.io/queue-name: research}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/trainer:1
          resources: {claims: [{name: gpus}], limits: {example.com/plain-gpu: 1}}
      resourceClaims:
        - {name: gpus, resourceClaimTemplateName: both}
