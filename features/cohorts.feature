Feature: Quota that a department holds for its teams
  A department may keep GPUs in its cohort, for whichever team needs them. When the teams contend
  for those, priority decides only as far as each queue's policy lets it.

  Background:
    Given 1 block of 1 rack of 1 node, each with 8 GPUs

  Rule: A cohort's own quota is there for every queue under it

    Scenario: Teams with no quota of their own share the department's
      Given these queues form a cohort:
        | queue  | quota  |
        | vision | 0 GPUs |
        | speech | 0 GPUs |
      And these cohorts:
        | cohort   | parent   | queues |
        | research |          | vision |
        | language | research | speech |
      And the cohort "research" has a quota of 4 GPUs
      And the job "detect" is running in "vision" with 3 pods of 1 GPU each
      When the job "dictate" is submitted to "speech" with 2 pods of 1 GPU each
      Then "dictate" waits because the quota is used up
      When the cohort "language" has a quota of 1 GPU of the flavor "shared"
      Then "dictate" runs
      And "speech" uses 2 GPUs, 2 of them borrowed

  Rule: Urgent work evicts other teams' borrowers only if its queue may

    Background:
      Given these queues form a cohort:
        | queue  | quota  |
        | vision | 0 GPUs |
        | speech | 0 GPUs |
        | spare  | 2 GPUs |
      And the job "batch" is running in "speech" with:
        | setting        | value  |
        | each pod needs | 2 GPUs |
        | priority       | 10     |

    Scenario: Urgent work borrows what less urgent work had borrowed
      Given the queue "vision" may evict less urgent borrowers in order to borrow
      When the job "urgent" is submitted to "vision" with:
        | setting        | value  |
        | each pod needs | 2 GPUs |
        | priority       | 100    |
      Then "batch" is evicted to make room for "urgent"
      And "urgent" runs

    Scenario: A borrower above the threshold is safe
      Given the queue "vision" may evict less urgent borrowers in order to borrow, up to a priority of 5
      When the job "urgent" is submitted to "vision" with:
        | setting        | value  |
        | each pod needs | 2 GPUs |
        | priority       | 100    |
      Then "urgent" waits because the quota is used up
      And "batch" was never evicted

  Rule: The least urgent work is the first to go

    @known-fault:kueue<0.19.9:step-6:https://github.com/kubernetes-sigs/kueue/issues/16049
    @known-fault:kueue>=0.20,<0.20.2:step-6:https://github.com/kubernetes-sigs/kueue/issues/16049
    Scenario: Urgent work replaces its own team's work, though both have to borrow
      Given these queues form a cohort:
        | queue  | quota  |
        | vision | 3 GPUs |
        | speech | 3 GPUs |
      And urgent work may evict less urgent work in "vision"
      And the queue "vision" takes back what it has lent
      And the job "batch" is running in "vision" with 5 pods of 1 GPU each
      When the job "urgent" is submitted to "vision" with:
        | setting        | value |
        | pods           | 5     |
        | each pod needs | 1 GPU |
        | priority       | 100   |
      Then "batch" is evicted to make room for "urgent"
      And "urgent" runs

    @extra @intermittent
    @known-fault:kueue<0.19.16:step-10:https://github.com/kubernetes-sigs/kueue/issues/10131
    @known-fault:kueue<0.19.16:step-11:https://github.com/kubernetes-sigs/kueue/issues/10131
    @known-fault:kueue>=0.20,<0.20.9:step-10:https://github.com/kubernetes-sigs/kueue/issues/10131
    @known-fault:kueue>=0.20,<0.20.9:step-11:https://github.com/kubernetes-sigs/kueue/issues/10131
    Scenario: Among departments with equal shares, the owner reclaims from the least urgent
      The releases with this bug choose a department at random, and may evict a second one.

      Given idle quota is shared fairly
      And these queues form a cohort:
        | queue   | quota  |
        | serving | 3 GPUs |
        | vision  | 0 GPUs |
        | speech  | 0 GPUs |
        | search  | 0 GPUs |
      And these cohorts:
        | cohort   | parent  | queues  |
        | company  |         | serving |
        | images   | company | vision  |
        | language | company | speech  |
        | web      | company | search  |
      And the queue "serving" takes back what it has lent
      And the job "detect" is running in "vision" with:
        | setting        | value |
        | each pod needs | 1 GPU |
        | priority       | 30    |
      And the job "dictate" is running in "speech" with:
        | setting        | value |
        | each pod needs | 1 GPU |
        | priority       | 10    |
      And the job "index" is running in "search" with:
        | setting        | value |
        | each pod needs | 1 GPU |
        | priority       | 20    |
      When the job "chat" is submitted to "serving" with 1 pod of 1 GPU each
      Then "chat" runs
      And "dictate" is evicted to make room for "chat"
      And no running work is evicted
