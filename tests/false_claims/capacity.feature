@extra
Feature: False claims about what a queue can start

  Background:
    Given 1 block of 2 racks of 2 nodes, each with 8 GPUs

  Scenario: Lent quota that is not reclaimed is guaranteed
    Says: only 6 GPUs started. It lends quota that it cannot always reclaim

    Given these queues form a cohort:
      | queue    | quota   |
      | research | 24 GPUs |
      | serving  | 8 GPUs  |
    And the queue "serving" lends at most 2 GPUs
    Then "serving" is guaranteed 7 GPUs

  Scenario: Quota is guaranteed although another queue can take its nodes
    Says: only 16 GPUs started. Other queues can take the nodes

    Given a queue "research" with a quota of 24 GPUs
    And a queue "serving" with a quota of 16 GPUs
    Then "research" is guaranteed 17 GPUs

  Scenario: A queue reaches what it could before a node was cordoned
    Says: only 24 GPUs started. It cannot reach its quota, since its nodes hold no more

    Given a topology-aware queue "research" with a quota of 32 GPUs
    Then "research" can reach 32 GPUs
    When the node "node-1" is cordoned
    Then "research" can reach 32 GPUs
