apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: unified, namespace: default}
spec:
  spec:
    devices:
      requests:
        - name: whole
          exactly:
            deviceClassName: gpu-partition.rackproof.test
            selectors:
              - cel: {expression: "device.attributes['gpu.nvidia.com'].memory == '80Gi'"}
        - name: part
          exactly:
            deviceClassName: gpu-partition.rackproof.test
            selectors:
              - cel: {expression: "device.attributes['gpu.nvidia.com'].memory == '20Gi'"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: unified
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
        - {name: gpus, resourceClaimTemplateName: unified}
