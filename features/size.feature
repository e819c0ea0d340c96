Feature: Work whose size can vary
  A parameter sweep is useful with fewer pods than it asks for, and a service grows with its load.
  Whatever its size, work must stay within its quota, and must not restart without need.

  Background:
    Given 1 block of 1 rack of 4 nodes, each with 1 GPU
    And a queue "research" with a quota of 3 GPUs

  Rule: A job starts with the pods that fit, but not with fewer than it can use

    Scenario: Three of four pods fit the quota
      When the job "sweep" is submitted to "research" with:
        | setting        | value |
        | pods           | 4     |
        | fewest pods    | 2     |
        | each pod needs | 1 GPU |
      Then "sweep" runs with 3 of its pods
      And "research" uses 3 GPUs
      And all admitted work runs whole
      When "sweep" finishes
      Then "research" holds no quota

    Scenario: Even its smallest size does not fit
      When the job "sweep" is submitted to "research" with:
        | setting        | value |
        | pods           | 6     |
        | fewest pods    | 4     |
        | each pod needs | 1 GPU |
      Then "sweep" waits because the quota is too small

  Rule: Scaling takes quota for the new size

    @needs:kueue>=0.18
    Scenario: An elastic job grows as far as its quota, and keeps its pods
      Given the job "train" is running in "research" with:
        | setting        | value |
        | pods           | 2     |
        | elastic        | yes   |
        | each pod needs | 1 GPU |
      When "train" is scaled to 3 pods
      Then "train" runs
      When "train" is scaled to 4 pods
      Then "train" runs with 3 of its pods
      And "research" uses 3 GPUs
      And "train" was never evicted

    Scenario: A job that is not elastic starts again
      Given the job "train" is running in "research" with 2 pods of 1 GPU each
      When "train" is scaled to 3 pods
      Then "train" is evicted
      And "train" runs

    Scenario: A service that shrinks gives its quota back
      Given the deployment "chat" is running in "research" with:
        | setting        | value |
        | pods           | 3     |
        | each pod needs | 1 GPU |
      When "chat" is scaled to 1 pod
      Then "chat" runs
      And "research" uses 1 GPU
      And "chat" was never evicted

  Rule: A size that cannot be met is rejected at once

    Scenario: A slice is larger than its job
      When the job "bert" is submitted to "research" with:
        | setting | value           |
        | pods    | 2               |
        | slices  | 4 pods per rack |
      Then "bert" is rejected
