@extra
Feature: Your own devices and claims
  DeviceClasses, ResourceSlices and claim templates decide what a job gets as much as its queue does. Loaded as they
  are, they show whether a claim is met, and what it is charged.

  Rule: A job is charged for every device that it gets

    Background:
      Given the nodes in "devices/nodes.yaml"
      And the Kueue objects in "devices/cluster.yaml"

    Scenario: One pod has a claim and a plain request
      Then every node with GPUs belongs to a flavor
      And no quota promises more than its nodes hold
      When the manifest "devices/both.yaml" is submitted
      Then "both" runs
      And "research" uses 3 of example.com/gpu
      And no device is allocated twice

    Scenario: A plain request waits until a DeviceClass serves it
      When the manifest "devices/late.yaml" is submitted
      Then "late" waits because the queue has no quota for what it needs
      When the Kueue objects in "devices/late-class.yaml" are applied
      Then "late" runs
      And "research" uses 1 of example.com/gpu

  Rule: A job holds quota only if its claim can be met

    Background:
      Given the nodes in "devices/nodes.yaml"
      And the Kueue objects in "devices/cluster.yaml"

    @known-fault:kueue<0.19.14:step-2:https://github.com/kubernetes-sigs/kueue/pull/18937
    Scenario: A claim names a DeviceClass that does not exist
      When the manifest "devices/classless.yaml" is submitted
      Then "research" holds no quota

    @known-fault:kueue>=0.18,<0.19.15:step-2:https://github.com/kubernetes-sigs/kueue/pull/19282
    Scenario: Two requests fit only if the less demanding one takes the slower GPU
      When the manifest "devices/pair.yaml" is submitted
      Then "pair" runs

  Rule: A requeued job is charged like a new one

    @intermittent
    @known-fault:kueue<0.19.5:step-9:https://github.com/kubernetes-sigs/kueue/pull/15511
    Scenario: A job that was evicted for not starting runs within its quota
      Given GPUs are claimed as devices
      And the Kueue configuration in "devices/requeue.yaml"
      And 1 block of 1 rack of 1 node, each with 2 GPUs
      And a queue "research" with a quota of 2 GPUs
      And the pod "blocker" is running with 2 GPUs
      When the job "bert" is submitted to "research" with 1 pod of 2 GPUs and 1 CPU each
      Then "bert" is evicted
      When "blocker" is deleted
      Then "research" uses 2 GPUs

  Rule: Partitions are counted for the GPU that they belong to

    Scenario: One pod gets a whole GPU and a partition of another
      Given these nodes:
        | node |
        | mig  |
      And these devices:
        | node | has    | partitions |
        | mig  | 2 GPUs | 4 of 20Gi  |
      And a queue "research" with a quota of 160Gi of GPU memory
      When the manifest "devices/unified.yaml" is submitted
      Then "unified" runs
      And "research" uses 100Gi of GPU memory

    @later-release @needs:kubernetes>=1.35
    @guards-against:https://github.com/kubernetes/kubernetes/pull/140504
    Scenario: Two drivers use the same names for their pools and counters
      Given the nodes in "devices/nodes.yaml"
      When the manifest "devices/two-drivers.yaml" is submitted
      Then "two-drivers" runs

  Rule: A queue can count on no more devices than the nodes have

    Scenario: A tainted device is not part of a guarantee
      Given GPUs are claimed as devices
      And these nodes:
        | node |
        | n1   |
      And these devices:
        | node | has    | taints                |
        | n1   | 3 GPUs |                       |
        | n1   | 1 GPU  | ecc=errors:NoSchedule |
      And a queue "research" with a quota of 4 GPUs
      Then "research" is guaranteed 3 GPUs
