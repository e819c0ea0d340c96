Feature: Gangs, quotas and priorities on any scheduler

  Background:
    Given 2 blocks of 1 rack of 2 nodes, each with 1 GPU

  Scenario: A gang that fits starts
    Given a queue "training" with a quota of 8 GPUs
    When the job "bert" is submitted to "training" with 4 pods of 1 GPU each
    Then "bert" runs across 4 nodes

  Scenario: No pod of a gang starts unless all fit
    Given a topology-aware queue "training" with a quota of 8 GPUs
    When the job "bert" is submitted to "training" with 5 pods of 1 GPU each, anywhere
    Then "bert" waits because there is no room for it

  Scenario: A job larger than the quota waits until it is raised
    Given a queue "training" with a quota of 2 GPUs
    When the job "bert" is submitted to "training" with 3 pods of 1 GPU each
    Then "bert" waits because the quota is too small
    When the quota of "training" is changed to 3 GPUs
    Then "bert" runs

  Scenario: Deleting a job returns its quota
    Given a queue "training" with a quota of 2 GPUs
    And the job "first" is running in "training" with 2 pods of 1 GPU each
    When the job "second" is submitted to "training" with 1 pod of 1 GPU each
    Then "second" waits because the quota is used up
    When "first" is deleted
    Then "second" runs

  Scenario: A full queue does not block another
    Given a queue "research" with a quota of 1 GPU
    And a queue "training" with a quota of 3 GPUs
    And the job "first" is running in "research" with 1 pod of 1 GPU each
    When the job "second" is submitted to "research" with 1 pod of 1 GPU each
    And the job "bert" is submitted to "training" with 2 pods of 1 GPU each
    Then "bert" runs
    And "second" waits because the quota is used up

  Scenario: Urgent work waits where it may not evict
    Given a topology-aware queue "training" with a quota of 8 GPUs
    And the job "routine" is running in "training" with 4 pods of 1 GPU each, anywhere
    When the job "urgent" is submitted to "training" with:
      | setting        | value    |
      | pods           | 4        |
      | each pod needs | 1 GPU    |
      | placement      | anywhere |
      | priority       | 10       |
    Then "urgent" waits because there is no room for it
    And "routine" was never evicted

  Scenario: Urgent work evicts less urgent work
    Given a queue "training" with a quota of 4 GPUs
    And urgent work may evict less urgent work in "training"
    And the job "routine" is running in "training" with 4 pods of 1 GPU each
    When the job "urgent" is submitted to "training" with:
      | setting        | value |
      | pods           | 4     |
      | each pod needs | 1 GPU |
      | priority       | 10    |
    Then "routine" is evicted
    And "urgent" runs

  Scenario: Work of equal priority is not evicted
    Given a topology-aware queue "training" with a quota of 8 GPUs
    And urgent work may evict less urgent work in "training"
    And the job "first" is running in "training" with 4 pods of 1 GPU each, anywhere
    When the job "second" is submitted to "training" with 4 pods of 1 GPU each, anywhere
    Then "second" waits because there is no room for it
    And "first" was never evicted

  @known-fault:volcano<1.15:step-5:https://github.com/volcano-sh/volcano/issues/4374
  Scenario: Urgent work that requires a rack evicts less urgent work
    Given a topology-aware queue "training" with a quota of 4 GPUs
    And urgent work may evict less urgent work in "training"
    And the job "routine" is running in "training" with 4 pods of 1 GPU each, anywhere
    When the job "urgent" is submitted to "training" with:
      | setting        | value                |
      | pods           | 2                    |
      | each pod needs | 1 GPU                |
      | placement      | required in one rack |
      | priority       | 10                   |
    Then "urgent" runs in one rack
    And "routine" is evicted
