@extra @yunikorn
Feature: False claims about YuniKorn

  Background:
    Given these nodes:
      | node | has    |
      | n1   | 4 CPUs |
    And these YuniKorn queues:
      | queue      | limit  | guarantee |
      | team       | 3 CPUs |           |
      | production |        | 4 CPUs    |
    And the pod "db" is running with 2 CPUs, scheduled by YuniKorn in "team"

  Scenario: A pod's figure from before its resize does not count
    Says: YuniKorn counts 3 CPUs for "db"

    When "db" is resized to 3 CPUs
    Then YuniKorn counts 2 CPUs for "db"

  Scenario: A queue's figure from before a pod left does not count
    Says: YuniKorn counts 0 CPUs in the queue "team"

    When "db" is deleted
    Then YuniKorn counts 2 CPUs in the queue "team"

  Scenario: A node's figure takes in every queue
    Says: YuniKorn counts 3 CPUs on the node "n1"

    Given the pod "cache" is running with 1 CPU, scheduled by YuniKorn
    Then YuniKorn counts 2 CPUs on the node "n1"

  Scenario: YuniKorn finds no room that is not there
    Says: "web" waits for room

    When the pod "web" is submitted with 3 CPUs, scheduled by YuniKorn
    Then YuniKorn finds room for "web"

  Scenario: Waiting for room is not waiting at a limit
    Says: "web" waits for room

    Given the pod "cache" is running with 2 CPUs
    When the pod "web" is submitted with 1 CPU, scheduled by YuniKorn in "team"
    Then "web" waits at the limit of its queue

  Scenario: Waiting at a limit is not waiting for room
    Says: "web" waits at the limit of its queue

    When the pod "web" is submitted with 2 CPUs, scheduled by YuniKorn in "team"
    Then "web" waits for room

  Scenario: YuniKorn's refusal from before a shrink does not count
    Says: "web" runs on n1

    When the pod "web" is submitted with 3 CPUs, scheduled by YuniKorn
    Then "web" waits for room
    When "db" is resized to 1 CPU
    Then "web" waits for room

  Scenario: A pod that is about to preempt does not wait
    Says: "shop" runs on n1

    Given the pod "cache" is running with 2 CPUs, scheduled by YuniKorn
    When the pod "shop" is submitted with 2 CPUs, scheduled by YuniKorn in "production"
    Then "shop" waits for room

  Scenario: A pod that is about to be preempted is not spared
    Says: YuniKorn has preempted "db"

    Given the pod "cache" is running with 2 CPUs, scheduled by YuniKorn
    When the pod "shop" is submitted with 2 CPUs, scheduled by YuniKorn in "production"
    Then YuniKorn spares "db"

  Scenario: A pod that a step deleted was not preempted
    Says: YuniKorn has preempted none of its pods

    When "db" is deleted
    Then YuniKorn preempts "db"

  Scenario: A gang that does not fit replaces no placeholder
    Says: "mpi" waits for room. Of its 3 placeholders, 0 were replaced, 0 timed out and 3 are left

    When the gang "mpi" is submitted with 3 pods of 1 CPU each
    Then the pods of "mpi" take the places of its placeholders

  Scenario: A gang that fits does not time out
    Says: "mpi" runs on n1. Of its 2 placeholders, 2 were replaced, 0 timed out

    When the gang "mpi" is submitted with:
      | setting        | value |
      | pods           | 2     |
      | each pod needs | 1 CPU |
      | time-out       | 10m   |
    Then "mpi" times out and runs 2 of its pods

  Scenario: A gang that starts what fits does not fail
    Says: "mpi" has 1 of its 2 pods running

    When the gang "mpi" is submitted with:
      | setting            | value               |
      | pods               | 2                   |
      | each pod needs     | 3 CPUs              |
      | time-out           | 1s                  |
      | after the time-out | it starts what fits |
    Then "mpi" waits for room
    When "db" is deleted
    Then "mpi" times out and fails
