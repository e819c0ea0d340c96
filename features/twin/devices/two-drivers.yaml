apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: a.example.com}
spec:
  selectors:
    - cel: {expression: "device.driver == 'a.example.com'"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: a-counters}
spec:
  driver: a.example.com
  nodeName: gpu-1
  pool: {name: gpu-1, generation: 1, resourceSliceCount: 2}
  sharedCounters:
    - {name: card, counters: {memory: {value: 40Gi}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: a-devices}
spec:
  driver: a.example.com
  nodeName: gpu-1
  pool: {name: gpu-1, generation: 1, resourceSliceCount: 2}
  devices:
    - name: whole
      consumesCounters:
        - {counterSet: card, counters: {memory: {value: 40Gi}}}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: b.example.com}
spec:
  selectors:
    - cel: {expression: "device.driver == 'b.example.com'"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: b-counters}
spec:
  driver: b.example.com
  nodeName: gpu-1
  pool: {name: gpu-1, generation: 1, resourceSliceCount: 2}
  sharedCounters:
    - {name: card, counters: {memory: {value: 40Gi}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: b-devices}
spec:
  driver: b.example.com
  nodeName: gpu-1
  pool: {name: gpu-1, generation: 1, resourceSliceCount: 2}
  devices:
    - name: whole
      consumesCounters:
        - {counterSet: card, counters: {memory: {value: 40Gi}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: two-drivers, namespace: default}
spec:
  spec:
    devices:
      requests:
        - name: a
          exactly:
            deviceClassName: a.example.com
        - name: b
          exactly:
            deviceClassName: b.example.com
---
apiVersion: v1
kind: Pod
metadata: {name: two-drivers}
spec:
  containers:
    - {name: main, image: "example.com/trainer:1"}
  resourceClaims:
    - {name: devices, resourceClaimTemplateName: two-drivers}
