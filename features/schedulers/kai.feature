@extra @kai
Feature: Your own files on KAI
  Run with -D scheduler=kai.

  Background:
    Given 2 blocks of 2 racks of 2 nodes, each with 2 GPUs
    And the KAI objects in "kai/objects.yaml"

  Scenario: The limit of a parent queue holds for its child
    When the job "first" is submitted to "research" with 4 pods of 2 GPUs each, required in one block
    Then "first" runs in one block
    When the job "second" is submitted to "research" with 3 pods of 2 GPUs each
    Then "second" waits because the quota is used up
    When the job "huge" is submitted to "research" with 7 pods of 2 GPUs each
    Then "huge" waits because the quota is too small
    When the job "critical" is submitted to "research" with:
      | setting        | value  |
      | pods           | 2      |
      | each pod needs | 2 GPUs |
      | priority       | 100    |
    Then "critical" waits because the quota is too small
    And no queue is over its quota

  Scenario: A queue reclaims its quota from one that is over its own
    Given the job "borrower" is running in "research" with 6 pods of 2 GPUs each
    When the job "owner" is submitted to "production" with 4 pods of 2 GPUs each, required in one block
    Then "borrower" is evicted
    And "owner" runs in one block

  Scenario: A job keeps to a required level and to a narrower preferred one
    When the manifest "kai/one-block.yaml" is submitted
    Then "one-block" runs in one block
    And "one-block" runs across 2 racks
    When the manifest "kai/one-node.yaml" is submitted
    Then "one-node" runs in one node
    When the manifest "kai/one-rack.yaml" is submitted
    Then "one-rack" runs in one rack
    And "one-rack" runs across 2 nodes

  @known-fault:kai<0.22:step-7:https://github.com/kai-scheduler/KAI-Scheduler/issues/2546
  Scenario: A gang whose pods differ in size takes a rack that holds them
    Given the pod "a" is running with 1 GPU on the node "node-1"
    And the pod "b" is running with 1 GPU on the node "node-3"
    And the pod "c" is running with 1 GPU on the node "node-5"
    And the pod "d" is running with 1 GPU on the node "node-7"
    When the manifest "kai/uneven.yaml" is submitted
    Then no node is overcommitted
    And "uneven" runs in one rack

  @known-fault:kai<0.22:step-3:https://github.com/kai-scheduler/KAI-Scheduler/issues/2580
  Scenario: A topology spread constraint keeps two pods apart
    When the manifest "kai/spread.yaml" is submitted
    Then "spread" runs
    And "spread" runs across 2 nodes
