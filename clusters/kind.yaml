# A kind cluster that the run creates and deletes: behave -D cluster=kind
# It needs kind, kubectl and Docker. It has not been run. existing.yaml explains most of the keys.
target: kind

# Beside the profile, or among ours. parts/kind-mixed.yaml is smaller, and serves the mixed-hardware features.
kind_config: parts/kind-topology.yaml

# Its nodes are ours. Each is given the story's labels, taints and made-up GPUs, and put back afterwards.
allow:
  cordon: &all {kubernetes.io/os: linux}
  taint: *all
  relabel: *all
  remove: *all
  evict: *all

ray_image: docker.io/rayproject/ray:2.46.0
calls_per_second: 200
patience: 180
