apiVersion: topology.volcano.sh/v1alpha1
kind: HyperNode
metadata: {name: r1}
spec:
  tier: 1
  tierName: rack
  members:
    - {type: Node, selector: {labelMatch: {matchLabels: {cloud.provider.com/topology-rack: r1}}}}
---
apiVersion: topology.volcano.sh/v1alpha1
kind: HyperNode
metadata: {name: r2}
spec:
  tier: 1
  tierName: rack
  members:
    - {type: Node, selector: {labelMatch: {matchLabels: {cloud.provider.com/topology-rack: r2}}}}
---
apiVersion: topology.volcano.sh/v1alpha1
kind: HyperNode
metadata: {name: r3}
spec:
  tier: 1
  tierName: rack
  members:
    - {type: Node, selector: {labelMatch: {matchLabels: {cloud.provider.com/topology-rack: r3}}}}
---
apiVersion: topology.volcano.sh/v1alpha1
kind: HyperNode
metadata: {name: b1}
spec:
  tier: 2
  tierName: block
  members:
    - {type: HyperNode, selector: {exactMatch: {name: r1}}}
    - {type: HyperNode, selector: {exactMatch: {name: r2}}}
---
apiVersion: topology.volcano.sh/v1alpha1
kind: HyperNode
metadata: {name: b2}
spec:
  tier: 2
  tierName: block
  members:
    - {type: HyperNode, selector: {exactMatch: {name: r3}}}
