@extra
Feature: False claims just after a submission for which YuniKorn preempts

  Background:
    Given 1 block of 1 rack of 1 node, each with 4 CPUs
    And these YuniKorn queues:
      | queue  | guarantee |
      | owner  | 4 CPUs    |
      | guests |           |
    And the pod "guest" is running with 4 CPUs, scheduled by YuniKorn in "guests"
    When the pod "service" is submitted with 4 CPUs, scheduled by YuniKorn in "owner"

  Scenario: The victim of YuniKorn does not run
    Says: "guest" has 0 of its 1 pod running

    Then "guest" runs

  Scenario: The victim of YuniKorn was evicted
    Says: "guest" was evicted once. Its pod on the node "node-1" was preempted by its scheduler

    Then "guest" was never evicted

  Scenario: A preemption is not the result of a later event
    Says: "guest" has lost no pod since the last When began

    Then "service" runs
    When the node "node-1" is cordoned
    Then YuniKorn preempts "guest"
