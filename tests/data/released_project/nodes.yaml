# Replace this with: kubectl get nodes -o yaml > nodes.yaml
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: gpu-a1
      labels:
        kubernetes.io/hostname: gpu-a1
        example.com/rack: rack-a
        example.com/gpu-model: h100
    status:
      allocatable: {cpu: "96", memory: 1Ti, nvidia.com/gpu: "8", pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: gpu-a2
      labels:
        kubernetes.io/hostname: gpu-a2
        example.com/rack: rack-a
        example.com/gpu-model: h100
    status:
      allocatable: {cpu: "96", memory: 1Ti, nvidia.com/gpu: "8", pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: gpu-b1
      labels:
        kubernetes.io/hostname: gpu-b1
        example.com/rack: rack-b
        example.com/gpu-model: h100
    status:
      allocatable: {cpu: "96", memory: 1Ti, nvidia.com/gpu: "8", pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: gpu-b2
      labels:
        kubernetes.io/hostname: gpu-b2
        example.com/rack: rack-b
        example.com/gpu-model: h100
    status:
      allocatable: {cpu: "96", memory: 1Ti, nvidia.com/gpu: "8", pods: "110"}
