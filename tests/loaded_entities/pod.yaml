apiVersion: v1
kind: Pod
metadata: {name: shell}
spec:
  nodeSelector: {kubernetes.io/hostname: gpu-b2}
  containers:
    - name: main
      image: example.com/shell
      resizePolicy: [{resourceName: memory, restartPolicy: RestartContainer}]
      resources:
        requests: {cpu: 1, memory: 1Gi}
