# A cluster that is up already: behave -D cluster=existing -D context=NAME
# A profile of your own says `target: existing`, and then only what differs from this one and from local.yaml.
target: existing

# The kube context, if -D context is not to name it. The current one is never assumed.
# context: staging

# The nodes that may be used are those with all of these labels. Scenarios take only free ones.
# nodes: {kubernetes.io/os: linux}

# A ready set of `levels`, from parts/clouds.yaml.
# cloud: gke

# What the story's labels are on these nodes.
# labels:
#   model:
#     label: nvidia.com/gpu.product
#     values: {a100: NVIDIA-A100-SXM4-80GB, h100: NVIDIA-H100-80GB-HBM3}

# Every pod gets these, and scenarios take no notice of such taints. With no value or effect, any will do.
tolerations:
  - key: nvidia.com/gpu

# What a scenario may do, and to the nodes with which labels. By default, none of it.
# allow:
#   cordon: {pool: spare}
#   taint: {pool: spare}
#   relabel: {pool: spare}
#   remove: {pool: spare}   # Delete the Node, and make it again afterwards.
#   evict: {pool: spare}    # Taint or remove it though it has other people's pods, beyond those of DaemonSets.
#   overlap: {pool: spare}  # Place work by topology though another topology-aware flavor selects it.

# Labels for each namespace that a scenario makes.
# namespace_labels: {pod-security.kubernetes.io/enforce: restricted}

# `image` needs sh, and a sleep that takes fractions. Ray's pods run this instead.
ray_image: docker.io/rayproject/ray:2.46.0

# The user that pods run as, or `assigned` where the cluster chooses one.
user: 65534

# Where Kueue runs, for its release and its log.
kueue_namespace: kueue-system

# Where scenarios keep their Leases. All runs on one cluster must agree on it.
lease_namespace: default

# For the whole run.
calls_per_second: 50
scenarios_at_once: 4

# Seconds with no change before a wait gives up, and for which a failing call is repeated. Images take time to pull.
patience: 120
