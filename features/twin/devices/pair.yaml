apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: pair, namespace: default}
spec:
  spec:
    devices:
      requests:
        - name: any
          exactly:
            deviceClassName: gpu.example.com
            selectors:
              - cel: {expression: "device.attributes['gpu.example.com'].model in ['a100', 'h100']"}
        - name: fast
          exactly:
            deviceClassName: gpu.example.com
            selectors:
              - cel: {expression: "device.attributes['gpu.example.com'].model == 'h100'"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: pair
  labels: {kueue.x-k8s.io/queue-name: research}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/trainer:1
          resources: {claims: [{name: gpus}]}
      resourceClaims:
        - {name: gpus, resourceClaimTemplateName: pair}
