@extra
Feature: Phrases that name what a snapshot holds

  Background:
    Given the snapshot in "../../features/twin/snapshot"
    And racks are labeled "example.com/rack"

  Scenario: A snapshot's work is observed, and finishes
    Then "research" is guaranteed 16 GPUs
    When the whole rack "rack-b" is drained
    And the flavor "h100" is force-deleted and re-created
    Then "vision/job-finetune-2a9aa" runs in the rack "rack-a"
    And "vision/job-finetune-2a9aa" runs with 2 of its pods
    And "vision/job-finetune-2a9aa" is left alone
    And "vision/job-finetune-2a9aa" counts against the quota of "vision/training"
    When the job "next" is submitted to "llm/training" with 2 pods of 4 GPUs each
    Then "next" waits because there is no room for it
    When "vision/job-finetune-2a9aa" finishes
    Then "vision/job-finetune-2a9aa" has finished
    And "next" runs in the rack "rack-a"

  Scenario: A snapshot's work is evicted by a drain
    When the whole rack "rack-a" is drained
    Then "vision/job-finetune-2a9aa" is evicted

  Scenario: The recovery of a snapshot's work is not known
    Unsupported: A snapshot does not hold its job

    When the whole rack "rack-a" is drained
    Then all evicted work runs again

  Scenario: A loaded budget may select a snapshot's pods
    Unsupported: whether the disruption budget "all" selects its pods

    When the manifest "service.yaml" is submitted in the namespace "vision"
    And the node "gpu-a1" is drained
