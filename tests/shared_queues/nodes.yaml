# Each hall has a rack "r1".
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: east-1
      labels: {kubernetes.io/hostname: east-1, example.com/model: l4, example.com/hall: east, example.com/rack: r1}
    status:
      allocatable: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "2", pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: west-1
      labels: {kubernetes.io/hostname: west-1, example.com/model: l4, example.com/hall: west, example.com/rack: r1}
    status:
      allocatable: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "2", pods: "110"}
