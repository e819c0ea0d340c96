Feature: False claims about work behind the head of a StrictFIFO queue

  Background:
    Given 1 block of 1 rack of 2 nodes, each with 4 GPUs

  Scenario: A quota message is stale after the quota is released
    Says: "small" is not admitted

    Given a queue "strict" with a quota of 4 GPUs
    And the queue "strict" keeps a strict order
    And the job "first" is running in "strict" with 1 pod of 4 GPUs each
    When the job "small" is submitted to "strict" with 1 pod of 1 GPU each
    And the job "head" is submitted to "strict" with:
      | setting        | value  |
      | pods           | 2      |
      | each pod needs | 4 GPUs |
      | priority       | 10     |
    Then "small" waits because the quota is used up
    When "first" finishes
    Then "small" waits behind "head"
    And "head" waits because the quota is too small
    And "small" waits because the quota is used up

  Scenario: A capacity message is stale after a node joins
    Says: "wide" is not admitted

    Given a topology-aware queue "strict" with a quota of 16 GPUs
    And the queue "strict" keeps a strict order
    When the job "wide" is submitted to "strict" with 3 pods of 4 GPUs each
    And the job "head" is submitted to "strict" with:
      | setting        | value  |
      | pods           | 5      |
      | each pod needs | 4 GPUs |
      | priority       | 10     |
    Then "wide" waits because there is no room for it
    When these nodes join:
      | node   | rack   | has    |
      | node-3 | rack-1 | 4 GPUs |
    Then "wide" waits behind "head"
    And "wide" waits because there is no room for it

  Scenario: An inactive queue message is stale after the queue is reopened
    Says: "small" is not admitted

    Given a queue "strict" with a quota of 4 GPUs
    And the queue "strict" keeps a strict order
    When the queue "strict" is put on hold
    And the job "head" is submitted to "strict" with 2 pods of 4 GPUs each
    And the job "small" is submitted to "strict" with 1 pod of 1 GPU each
    Then "small" waits because its queue is closed
    When the queue "strict" is reopened
    Then "small" waits behind "head"
    And "small" waits because its queue is closed
