@extra
Feature: What a team can count on
  A quota in a cohort is not yet a promise: what a queue lends, it gets back only if it may
  reclaim it. Each claim here is tried on a copy of the cluster, which the other queues have filled.

  Background:
    Given 1 block of 2 racks of 2 nodes, each with 8 GPUs

  Rule: A queue is guaranteed what it keeps or can reclaim, and can reach what it may borrow

    Scenario: Two teams share a cohort
      Given these queues form a cohort:
        | queue    | quota   |
        | research | 24 GPUs |
        | serving  | 8 GPUs  |
      And the queue "research" takes back what it has lent
      And the queue "serving" lends at most 2 GPUs
      When the job "chat" is submitted to "serving" with 4 pods of 8 GPUs each
      Then "research" is guaranteed 24 GPUs
      And "research" can reach 26 GPUs
      And "serving" is guaranteed 6 GPUs
      And "serving" can reach 32 GPUs
      And "chat" runs
      And "chat" was never evicted
