Feature: False claims about usage and turns

  Background:
    Given 1 block of 1 rack of 2 nodes, each with 4 GPUs
    And these queues form a cohort:
      | queue  | quota  |
      | team-a | 4 GPUs |
      | team-b | 4 GPUs |

  Scenario: The total is right, and the loan is not
    Says: Expected: it to use 6 GPUs, none of them borrowed
    Says: "team-a" uses 6 GPUs, 2 of them borrowed, for "bert"

    When the job "bert" is submitted to "team-a" with 1 pod of 6 GPUs each
    Then "team-a" uses 6 GPUs, none of them borrowed

  Scenario: Counters from before work ended do not count
    Says: "team-a" uses 0 GPUs

    Given the job "bert" is running in "team-a" with 1 pod of 4 GPUs each
    Then "team-a" uses 4 GPUs
    When "bert" finishes
    Then "team-a" uses 4 GPUs

  Scenario: Counters from before work was admitted do not count
    Says: "team-a" holds quota, for "bert"
    Says: shared 1 GPU 0

    When the job "bert" is submitted to "team-a" with 1 pod of 1 GPU each
    Then "team-a" holds no quota

  Scenario: Quota that is about to change hands is not free
    Says: "team-a" holds quota, for "second"

    Given the job "first" is running in "team-a" with 2 pods of 4 GPUs each
    When the job "second" is submitted to "team-a" with 1 pod of 4 GPUs each
    And "first" finishes
    Then "team-a" holds no quota

  Scenario: An eviction for other work
    Says: "loan" was evicted to make room for "owner"

    Given the queue "team-b" takes back what it has lent
    And the job "loan" is running in "team-a" with 2 pods of 4 GPUs each
    When the job "owner" is submitted to "team-b" with 1 pod of 2 GPUs each
    And the job "bystander" is submitted to "team-b" with 1 pod of 2 GPUs each
    Then "loan" is evicted to make room for "bystander"

  Scenario: An eviction that made room for nobody
    Says: "loan" was evicted for another reason. Kueue says: The ClusterQueue is stopped

    Given the job "loan" is running in "team-a" with 2 pods of 4 GPUs each
    When the job "owner" is submitted to "team-b" with 1 pod of 4 GPUs each
    And the queue "team-a" is drained
    Then "loan" is evicted to make room for "owner"

  Scenario: Starts in the other order
    Says: "first" started first

    When the job "first" is submitted to "team-a" with 1 pod of 1 GPU each
    And the job "second" is submitted to "team-a" with 1 pod of 1 GPU each
    Then "second" starts before "first"

  Scenario: Admitted work whose pods have no node has not started
    Says: neither has started: "wide" is admitted

    When the job "wide" is submitted to "team-a" with 1 pod of 5 GPUs each
    And the job "next" is submitted to "team-a" with 1 pod of 4 GPUs each
    Then "wide" starts before "next"

  Scenario: Work that was admitted first and held up did not start first
    Says: "prompt" started first

    When the job "held" is submitted to "team-a" with:
      | setting        | value |
      | each pod needs | 1 GPU |
      | pods are held  | yes   |
    And the job "prompt" is running in "team-a" with 1 pod of 1 GPU each
    And the pods of "held" are released
    Then "held" starts before "prompt"

  Scenario: Nothing waits behind other work where the order is not strict
    Says: they are not in one queue that keeps a strict order

    When the job "first" is submitted to "team-a" with 9 pods of 1 GPU each
    And the job "second" is submitted to "team-a" with 9 pods of 1 GPU each
    Then "second" waits behind "first"

  Scenario: No room in the first flavor is not the last word
    Says: "bert" runs on roomy

    Given these nodes:
      | node  | block   | rack   | has    | labels     |
      | tight | block-1 | rack-1 | 1 GPU  | model=a100 |
      | roomy | block-1 | rack-1 | 2 GPUs | model=h100 |
    And these flavors:
      | flavor | node labels | topology-aware |
      | a100   | model=a100  | yes            |
      | h100   | model=h100  | yes            |
    And a queue "training" with these quotas:
      | flavor | quota  |
      | a100   | 2 GPUs |
      | h100   | 2 GPUs |
    When the job "bert" is submitted to "training" with 1 pod of 2 GPUs each
    Then "bert" waits because there is no room for it
