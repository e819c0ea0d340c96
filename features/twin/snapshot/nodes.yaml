apiVersion: v1
kind: Node
metadata:
  name: gpu-a1
  labels:
    example.com/model: h100
    example.com/rack: rack-a
    kubernetes.io/hostname: gpu-a1
spec: {}
status:
  allocatable:
    pods: "110"
    cpu: "32"
    memory: 256Gi
    nvidia.com/gpu: "4"
  conditions:
  - type: Ready
    status: "True"
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-a2
  labels:
    example.com/model: h100
    example.com/rack: rack-a
    kubernetes.io/hostname: gpu-a2
spec: {}
status:
  allocatable:
    pods: "110"
    cpu: "32"
    memory: 256Gi
    nvidia.com/gpu: "4"
  conditions:
  - type: Ready
    status: "True"
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-b1
  labels:
    example.com/model: h100
    example.com/rack: rack-b
    kubernetes.io/hostname: gpu-b1
spec: {}
status:
  allocatable:
    pods: "110"
    cpu: "32"
    memory: 256Gi
    nvidia.com/gpu: "4"
  conditions:
  - type: Ready
    status: "True"
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-b2
  labels:
    example.com/model: h100
    example.com/rack: rack-b
    kubernetes.io/hostname: gpu-b2
spec: {}
status:
  allocatable:
    pods: "110"
    cpu: "32"
    memory: 256Gi
    nvidia.com/gpu: "4"
  conditions:
  - type: Ready
    status: "True"
