apiVersion: kueue.x-k8s.io/v1beta2
kind: AdmissionCheck
metadata:
  name: cloud
spec:
  controllerName: kueue.x-k8s.io/provisioning-request
  parameters: {apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: cloud}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ProvisioningRequestConfig
metadata:
  name: cloud
spec:
  provisioningClassName: check-capacity.autoscaling.x-k8s.io
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: rented
spec:
  nodeLabels: {example.com/model: a100}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: experiments
spec:
  namespaceSelector: {}
  admissionChecksStrategy:
    admissionChecks: [{name: cloud}]
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: rented
          resources: [{name: nvidia.com/gpu, nominalQuota: 4}]
