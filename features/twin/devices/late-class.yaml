apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: late.example.com}
spec:
  selectors:
    - cel: {expression: "device.driver == 'gpu.example.com'"}
  extendedResourceName: example.com/late-gpu
