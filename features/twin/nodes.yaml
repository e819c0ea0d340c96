apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: gpu-a1
      labels: {kubernetes.io/hostname: gpu-a1, example.com/model: h100, example.com/rack: rack-a}
    status:
      allocatable: {cpu: "32", memory: 256Gi, nvidia.com/gpu: "4", pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: gpu-a2
      labels: {kubernetes.io/hostname: gpu-a2, example.com/model: h100, example.com/rack: rack-a}
    status:
      allocatable: {cpu: "32", memory: 256Gi, nvidia.com/gpu: "4", pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: gpu-b1
      labels: {kubernetes.io/hostname: gpu-b1, example.com/model: h100, example.com/rack: rack-b}
    status:
      allocatable: {cpu: "32", memory: 256Gi, nvidia.com/gpu: "4", pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: gpu-b2
      labels: {kubernetes.io/hostname: gpu-b2, example.com/model: h100, example.com/rack: rack-b}
    status:
      allocatable: {cpu: "32", memory: 256Gi, nvidia.com/gpu: "4", pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: small-1
      labels: {kubernetes.io/hostname: small-1, example.com/model: l4}
    spec:
      taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
    status:
      allocatable: {cpu: "32", memory: 256Gi, nvidia.com/gpu: "4", pods: "110"}
