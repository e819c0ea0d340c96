@extra
Feature: False claims about a snapshot's work

  Background:
    Given the snapshot in "../../features/twin/snapshot"

  Scenario: A snapshot's job is not on other nodes
    Says: gpu-a1, gpu-a2

    Then "vision/job-finetune-2a9aa" runs on the nodes "gpu-b1" and "gpu-b2"

  Scenario: A snapshot's job is evicted with its queue
    Says: "vision/job-finetune-2a9aa" was evicted once. Kueue says:

    When the queue "research" is drained
    Then "vision/job-finetune-2a9aa" was never evicted

  Scenario: A quota is cut under a snapshot's job
    Says: "research" uses 8 GPUs of the flavor "h100", with a quota of 4 GPUs

    When the quota of "research" is changed to 4 GPUs
    Then no queue is over its quota

  Scenario: A node is moved to another rack under a snapshot's job
    Says: "vision/job-finetune-2a9aa" runs in 2 racks

    Given racks are labeled "example.com/rack"
    When the node "gpu-a2" is labeled "example.com/rack=rack-b"
    Then all running work keeps to its required domains

  Scenario: A manifest that fits beside a snapshot's job is kept waiting
    Says: there is quota of "h100" and room on gpu-b1, gpu-b2, yet "pretrain" waits because its queue is closed

    When the queue "research" is put on hold
    And the manifest "../../features/twin/jobs/pretrain.yaml" is submitted
    Then no work waits that plainly fits
