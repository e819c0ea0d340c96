Feature: False claims while Kueue has a further flavor to try
  Kueue refuses the urgent job on the first flavor, and evicts for it on the second only in a later turn.

  Background:
    Given these nodes:
      | node | has   | labels     |
      | a1   | 1 GPU | model=a100 |
      | h1   | 1 GPU | model=h100 |
    And these flavors:
      | flavor | node labels | topology-aware |
      | a100   | model=a100  | yes            |
      | h100   | model=h100  | yes            |
    And a queue "training" with these quotas:
      | flavor | quota |
      | a100   | 1 GPU |
      | h100   | 1 GPU |
    And urgent work may evict less urgent work in "training"
    And the node "a1" is cordoned
    And the job "routine" is running in "training" with:
      | setting        | value      |
      | each pod needs | 1 GPU      |
      | node selector  | model=h100 |
    Then "training" uses 1 GPU
    When the job "urgent" is submitted to "training" with:
      | setting        | value |
      | each pod needs | 1 GPU |
      | priority       | 100   |

  Scenario: An eviction that comes in a later turn counts
    Says: "routine" was evicted once

    Then "routine" was never evicted

  Scenario: Work that is evicted in a later turn does not run
    Says: "routine" waits

    Then "routine" runs
