# The releases that `rackproof matrix` runs on: one cell for each combination. This file is no profile.
# Any component of local.yaml can be an axis, here or as `-D kueue=0.17.8,0.19.2`.

# The lab runs 1.24 to 1.37. These need no build of Kubernetes.
kubernetes: ["1.29", "1.30", "1.31", "1.32", "1.33", "1.34"]
