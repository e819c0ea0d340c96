@extra @volcano
Feature: Your own files on Volcano
  Run with -D scheduler=volcano.

  Background:
    Given these nodes:
      | node | block | rack | has    |
      | n1   | b1    | r1   | 2 GPUs |
      | n2   | b1    | r1   | 2 GPUs |
      | n3   | b1    | r2   | 2 GPUs |
      | n4   | b1    | r2   | 2 GPUs |
      | n5   | b2    | r3   | 2 GPUs |
      | n6   | b2    | r3   | 2 GPUs |
    And the Volcano objects in "volcano/queues.yaml"
    And the Volcano objects in "volcano/topology.yaml"

  Scenario: The capability of a parent queue holds for its children
    When the job "first" is submitted to "research" with 3 pods of 2 GPUs each, required in one block
    Then "first" runs in the block "b1"
    When the job "second" is submitted to "production" with 2 pods of 2 GPUs each, required in one rack
    Then "second" waits because the quota is used up
    When the job "huge" is submitted to "production" with 5 pods of 2 GPUs each
    Then "huge" waits because the quota is too small
    When "first" finishes
    Then "second" runs in one rack

  Scenario: A job takes the fuller of the racks that have room
    Given the pod "a" is running with 1 GPU on the node "n3"
    When the job "bert" is submitted to "research" with 2 pods of 1 GPU each, required in one rack
    Then "bert" runs in the rack "r2"

  Scenario: A partition in soft mode spans racks, and one in hard mode waits
    When the manifest "volcano/tier-number.yaml" is submitted
    Then "tier-number" waits because there is no room for it
    When the manifest "volcano/soft-partition.yaml" is submitted
    Then "soft-partition" runs in the block "b1"

  @known-fault:volcano>=1.14,<1.14.2:step-2:https://github.com/volcano-sh/volcano/issues/5189
  Scenario: A partition that names its tier waits for a rack
    When the manifest "volcano/tier-name.yaml" is submitted
    Then "tier-name" waits because there is no room for it
