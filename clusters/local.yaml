# The lab: real control-plane programs as plain processes, with emulated nodes.
# Every other profile starts from these values, and need only say what differs.
target: lab

# `-D kueue=0.17.8` overrides one of these for a run, with any exact release.
versions:
  kubernetes: "1.34"
  etcd: "3.7.5"
  kwok: "0.8.0"
  kueue: "0.19.2"
  # These are installed and started only for the scenarios that need them.
  appwrapper: "1.2.3"
  autoscaler: "0.0.0-20240830133931-adfbe7e45277"  # Only its ProvisioningRequest API; nothing of it runs.
  jobset: "0.13.0"
  kai: "0.19.0"
  karpenter: "1.16.0"
  kuberay: "1.6.2"  # Later releases ignore this Kueue's eviction of a RayService.
  lws: "1.0.0"
  mpi-operator: "0.8.2"
  trainer: "2.4.0"
  training-operator: "1.9.4"
  volcano: "1.14.1"
  yunikorn: "1.8.0"
  # It is in no package registry. `-D kueueviz_backend=FILE -D kueueviz_frontend=DIR` give the builds.
  kueueviz: none

# Whose queues the scenarios use: kueue, kai, volcano, kube-scheduler or yunikorn.
scheduler: kueue

# The node label behind each level, from the widest to the narrowest.
levels:
  zone: topology.kubernetes.io/zone
  block: cloud.provider.com/topology-block
  rack: cloud.provider.com/topology-rack

# The resource that the word "GPU" means.
gpu: nvidia.com/gpu

# What pods run. The lab never pulls it.
image: registry.k8s.io/e2e-test-images/busybox:1.36.1-1

# How many seconds with no change in the cluster make a wait give up.
patience: 30
