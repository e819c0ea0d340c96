apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: ray}
spec:
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        nodeSelector: {kubernetes.io/hostname: gpu-a1}
        containers: [{name: main, image: example.com/ray}]
  workerGroupSpecs:
    - groupName: workers
      replicas: 1
      rayStartParams: {}
      template:
        spec:
          containers: [{name: main, image: example.com/ray}]
