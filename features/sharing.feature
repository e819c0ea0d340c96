Feature: Teams share their quota
  An idle GPU costs as much as a busy one. Teams in a cohort lend one another what they
  are not using, within limits that each sets, and an owner can have its share back.

  Rule: A team may borrow what another leaves idle

    Background:
      Given 1 block of 1 rack of 3 nodes, each with 4 GPUs
      And these queues form a cohort:
        | queue  | quota  |
        | team-a | 4 GPUs |
        | team-b | 4 GPUs |

    Scenario: A job larger than its team's quota runs on a loan
      When the job "large" is submitted to "team-a" with 8 pods of 1 GPU each
      Then "large" runs
      And "team-a" uses 8 GPUs, 4 of them borrowed
      And "team-b" holds no quota

    Scenario: What the owner is using cannot be borrowed
      Given the job "owner" is running in "team-b" with 1 pod of 1 GPU each
      When the job "large" is submitted to "team-a" with 8 pods of 1 GPU each
      Then "large" waits because the quota is used up

    Scenario: A team outside the cohort borrows nothing
      Given a queue "guests" with these quotas:
        | flavor | quota  |
        | shared | 2 GPUs |
      When the job "visitor" is submitted to "guests" with 3 pods of 1 GPU each
      Then "visitor" waits because the quota is too small

    Scenario: A borrower stops at its own limit
      Given the queue "team-a" may borrow at most 2 GPUs
      And the job "first" is running in "team-a" with 6 pods of 1 GPU each
      When the job "second" is submitted to "team-a" with 1 pod of 1 GPU each
      Then "second" waits because the quota is used up
      And "team-a" uses 6 GPUs, 2 of them borrowed

    Scenario: What a team will not lend is there when it comes
      Given the queue "team-b" lends at most 1 GPU
      And the job "first" is running in "team-a" with 5 pods of 1 GPU each
      When the job "second" is submitted to "team-a" with 1 pod of 1 GPU each
      Then "second" waits because the quota is used up
      When the job "owner" is submitted to "team-b" with 3 pods of 1 GPU each
      Then "owner" runs
      And "team-b" uses 3 GPUs, none of them borrowed

  Rule: An owner gets back what it has lent

    Background:
      Given 1 block of 1 rack of 2 nodes, each with 4 GPUs
      And these queues form a cohort:
        | queue  | quota  |
        | team-a | 4 GPUs |
        | team-b | 4 GPUs |
      And the job "older" is running in "team-a" with 4 pods of 1 GPU each
      And the job "newer" is running in "team-a" with 4 pods of 1 GPU each

    Scenario: The borrower's newest job gives way, and no other
      Given the queue "team-b" takes back what it has lent
      When the job "owner" is submitted to "team-b" with 4 pods of 1 GPU each
      Then "newer" is evicted to make room for "owner"
      And "owner" runs
      And "older" was never evicted
      And "team-a" uses 4 GPUs, none of them borrowed

    Scenario: An owner evicts nobody for more than its own share
      Given the queue "team-b" takes back what it has lent
      When the job "greedy" is submitted to "team-b" with 5 pods of 1 GPU each
      Then "greedy" waits because the quota is used up
      And "newer" was never evicted
      And "older" was never evicted

    Scenario: An owner that does not take back waits for the loan to end
      When the job "owner" is submitted to "team-b" with 4 pods of 1 GPU each
      Then "owner" waits because the quota is used up
      When "newer" finishes
      Then "owner" runs
      And "newer" was never evicted

  Rule: A team chooses between borrowing the better model and using its own lesser one

    Background:
      Given these nodes:
        | node  | has    | labels     |
        | new-1 | 4 GPUs | model=h100 |
        | old-1 | 4 GPUs | model=a100 |
      And these flavors:
        | flavor | node labels |
        | h100   | model=h100  |
        | a100   | model=a100  |
      And these queues form a cohort:
        | queue  | flavor | quota  |
        | team-a | h100   | 2 GPUs |
        | team-a | a100   | 4 GPUs |
        | team-b | h100   | 2 GPUs |

    Scenario: It borrows the flavor that it lists first
      When the job "bert" is submitted to "team-a" with 4 pods of 1 GPU each
      Then "bert" runs on the node "new-1"
      And "team-a" uses 4 GPUs of the flavor "h100", 2 of them borrowed

    Scenario Outline: It keeps to its own quota when it <policy>
      Given the queue "team-a" <policy>
      When the job "bert" is submitted to "team-a" with 4 pods of 1 GPU each
      Then "bert" runs on the node "old-1"

      Examples:
        | policy                                        |
        | tries the next flavor before it borrows       |
        | may borrow at most 1 GPU of the flavor "h100" |

  Rule: With fair sharing, idle quota is split by weight and not by who came first

    Background:
      Given idle quota is shared fairly
      And 1 block of 1 rack of 2 nodes, each with 4 GPUs
      And these queues form a cohort:
        | queue  | quota  |
        | spare  | 8 GPUs |
        | team-a | 0 GPUs |
        | team-b | 0 GPUs |
      And the queue "team-b" takes back what it has lent
      And the job "older" is running in "team-a" with 4 pods of 1 GPU each
      And the job "newer" is running in "team-a" with 4 pods of 1 GPU each

    Scenario: Equal teams end with equal loans
      When the job "latecomer" is submitted to "team-b" with 4 pods of 1 GPU each
      Then "newer" is evicted to make room for "latecomer"
      And "team-a" uses 4 GPUs, 4 of them borrowed
      And "team-b" uses 4 GPUs, 4 of them borrowed

    Scenario: A team of greater weight keeps the larger loan
      Given the queue "team-a" has a weight of 3
      When the job "latecomer" is submitted to "team-b" with 4 pods of 1 GPU each
      Then "latecomer" waits because the quota is used up
      And "team-a" uses 8 GPUs, 8 of them borrowed
