Feature: Taking turns in a queue
  There is always more work than quota. A team must be able to tell which job goes next,
  which one gives way to urgent work, and what happens when the queue is stopped.

  Background:
    Given 1 block of 1 rack of 2 nodes, each with 4 GPUs
    And a queue "team-a" with a quota of 4 GPUs

  Rule: Quota comes back when work ends

    Scenario Outline: A job that <ends> holds nothing
      Given the job "bert" is running in "team-a" with 3 pods of 1 GPU each
      Then "team-a" uses 3 GPUs
      When "bert" <ends>
      Then "team-a" holds no quota

      Examples:
        | ends       |
        | finishes   |
        | is deleted |

  Rule: In strict order, work starts by urgency, and then in the order that it came
    The default order only tries to. If quota comes free just after Kueue has turned
    down the first job in line, the second one takes it.

    Background:
      Given the queue "team-a" keeps a strict order
      And the job "running" is running in "team-a" with 4 pods of 1 GPU each

    Scenario: Of two equal jobs, the earlier goes first
      When the job "early" is submitted to "team-a" with 4 pods of 1 GPU each
      And the job "late" is submitted to "team-a" with 4 pods of 1 GPU each
      And "running" finishes
      Then "early" starts before "late"

    Scenario: An urgent job goes to the front, and by default evicts nobody
      When the job "early" is submitted to "team-a" with 4 pods of 1 GPU each
      And the job "urgent" is submitted to "team-a" with:
        | setting        | value  |
        | each pod needs | 4 GPUs |
        | priority       | 100    |
      Then "urgent" waits because the quota is used up
      When "running" finishes
      Then "urgent" starts before "early"
      And "running" was never evicted

  Rule: A small job overtakes a large one, unless the order is strict

    Background:
      Given the job "running" is running in "team-a" with 3 pods of 1 GPU each

    Scenario: By default the small job fills the gap
      When the job "large" is submitted to "team-a" with 4 pods of 1 GPU each
      And the job "small" is submitted to "team-a" with 1 pod of 1 GPU each
      Then "small" starts before "large"

    Scenario: In strict order the gap is kept for the large job
      Given the queue "team-a" keeps a strict order
      When the job "large" is submitted to "team-a" with 4 pods of 1 GPU each
      And the job "small" is submitted to "team-a" with 1 pod of 1 GPU each
      Then "small" waits behind "large"
      When "running" finishes
      Then "large" starts before "small"

  Rule: Where it is allowed, urgent work evicts the least urgent

    Background:
      Given urgent work may evict less urgent work in "team-a"
      And the job "routine" is running in "team-a" with 2 pods of 1 GPU each
      And the job "important" is running in "team-a" with:
        | setting        | value  |
        | each pod needs | 2 GPUs |
        | priority       | 50     |

    Scenario: The least urgent job gives way, and returns afterwards
      When the job "urgent" is submitted to "team-a" with:
        | setting        | value  |
        | each pod needs | 2 GPUs |
        | priority       | 100    |
      Then "routine" is evicted to make room for "urgent"
      And "urgent" runs
      And "important" was never evicted
      When "urgent" finishes
      Then "routine" runs

    Scenario: Nobody is evicted if an equal would have to go too
      When the job "peer" is submitted to "team-a" with:
        | setting        | value  |
        | each pod needs | 4 GPUs |
        | priority       | 50     |
      Then "peer" waits because the quota is used up
      And "routine" was never evicted
      And "important" was never evicted

  Rule: An administrator can stop a queue or resize it without losing work

    Background:
      Given the job "running" is running in "team-a" with 2 pods of 1 GPU each

    Scenario: A queue on hold starts nothing new, and leaves running work alone
      When the queue "team-a" is put on hold
      And the job "new" is submitted to "team-a" with 2 pods of 1 GPU each
      Then "new" waits because its queue is closed
      When the queue "team-a" is reopened
      Then "new" runs
      And "running" was never evicted

    Scenario: A drained queue gives up its quota, and its work returns when it reopens
      When the queue "team-a" is drained
      Then "running" is evicted
      And "team-a" holds no quota
      When the queue "team-a" is reopened
      Then "running" runs

    Scenario: A larger quota lets waiting work start
      When the job "large" is submitted to "team-a" with 6 pods of 1 GPU each
      Then "large" waits because the quota is too small
      When the quota of "team-a" is changed to 8 GPUs
      Then "large" runs

    Scenario: A smaller quota evicts nothing
      When the quota of "team-a" is changed to 1 GPU
      Then "team-a" uses 2 GPUs
      And "running" was never evicted
