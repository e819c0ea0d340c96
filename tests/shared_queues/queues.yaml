apiVersion: kueue.x-k8s.io/v1beta2
kind: Topology
metadata: {name: halls}
spec:
  levels: [{nodeLabel: example.com/hall}, {nodeLabel: example.com/rack}, {nodeLabel: kubernetes.io/hostname}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: l4}
spec:
  nodeLabels: {example.com/model: l4}
  topologyName: halls
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: pool}
spec:
  namespaceSelector: {}
  queueingStrategy: StrictFIFO
  admissionScope: {admissionMode: UsageBasedAdmissionFairSharing}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: l4
          resources: [{name: nvidia.com/gpu, nominalQuota: 4}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: red, namespace: default}
spec: {clusterQueue: pool}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: blue, namespace: default}
spec: {clusterQueue: pool}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: pool, namespace: default}
spec: {clusterQueue: pool}
