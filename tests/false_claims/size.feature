Feature: False claims about the size of work

  Background:
    Given 1 block of 1 rack of 3 nodes, each with 1 GPU
    And a queue "research" with a quota of 4 GPUs

  Scenario: A partly admitted job has more pods than stated
    Says: is admitted for only 2 of its 3 pods

    Given the quota of "research" is changed to 2 GPUs
    When the job "sweep" is submitted to "research" with:
      | setting        | value |
      | pods           | 3     |
      | fewest pods    | 1     |
      | each pod needs | 1 GPU |
    Then "sweep" runs with 1 of its pods

  Scenario: A partly admitted job does not run in full
    Says: is admitted for only 2 of its 3 pods

    Given the quota of "research" is changed to 2 GPUs
    When the job "sweep" is submitted to "research" with:
      | setting        | value |
      | pods           | 3     |
      | fewest pods    | 1     |
      | each pod needs | 1 GPU |
    Then "sweep" runs

  Scenario: A pod that finds no node is not partial admission
    Says: is admitted, and has 3 of its 4 pods running (1 unschedulable)

    When the job "sweep" is submitted to "research" with 4 pods of 1 GPU each
    Then "sweep" runs with 3 of its pods

  Scenario: A job that is not elastic is restarted by scaling
    Says: All its pods were stopped when it was scaled

    Given the job "train" is running in "research" with 2 pods of 1 GPU each
    When "train" is scaled to 3 pods
    Then "train" was never evicted

  Scenario: A job that only waits was not rejected
    Says: the cluster has accepted it

    When the job "large" is submitted to "research" with 5 pods of 1 GPU each
    Then "large" is rejected

  Scenario: A rejected job does not run
    Says: "bert" was rejected: admission webhook

    When the job "bert" is submitted to "research" with:
      | setting | value           |
      | pods    | 2               |
      | slices  | 4 pods per rack |
    Then "bert" is rejected
    And "bert" runs

  Scenario: A job that lacks quota violates no LimitRange
    Says: "large" waits because the quota is too small

    When the job "large" is submitted to "research" with 5 pods of 1 GPU each
    Then "large" waits because it violates a LimitRange
