# The lab, made like production. Whatever is left out keeps Rackproof's default.

# The releases that production runs.
# versions:
#   kubernetes: "1.34"
#   kueue: "0.19"

# The node label behind each level.
levels:
  rack: example.com/rack
