# The labels behind "block" and "rack", for a profile's `cloud`. They are from the makers' documents, which do not use
# those two words, and have not been tried on any cloud.
gke:
  block: cloud.google.com/gce-topology-block
  rack: cloud.google.com/gce-topology-subblock
# Instance types with three layers of network.
eks:
  block: topology.k8s.aws/network-node-layer-2
  rack: topology.k8s.aws/network-node-layer-3
eks-four-layers:
  block: topology.k8s.aws/network-node-layer-3
  rack: topology.k8s.aws/network-node-layer-4
# Written by Azure's sample labeler, which must be installed. There is no block.
aks:
  rack: ib/torset
oke:
  block: oci.oraclecloud.com/rdma.network_block_id
  rack: oci.oraclecloud.com/rdma.local_block_id
topograph:
  block: fabric.topograph.run/tier-1
  rack: fabric.topograph.run/tier-0
topograph-before-1.0:
  block: network.topology.nvidia.com/spine
  rack: network.topology.nvidia.com/leaf
