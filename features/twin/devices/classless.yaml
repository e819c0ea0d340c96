apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: classless, namespace: default}
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: late.example.com
---
apiVersion: batch/v1
kind: Job
metadata:
  name: classless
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
        - {name: gpus, resourceClaimTemplateName: classless}
