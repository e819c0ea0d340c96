Feature: False claims about resizing

  Background:
    Given these nodes:
      | node | has                   |
      | n1   | 4 CPUs, 8Gi of memory |
    And the pod "db" is running with 2 CPUs

  Scenario: A pod does not have a size that it has only asked for
    Says: Expected: 3 CPUs after 0 restarts
    Says: "db" has 2 CPUs after 0 restarts, and the resize of "db" has not been answered by its node

    Given the node "n1" holds back resizes
    When "db" is resized to 3 CPUs
    Then "db" has 3 CPUs and was not restarted

  Scenario: A size from before the resize does not count
    Says: "db" has 1.5 CPUs after 0 restarts

    When "db" is resized to 1.5 CPUs
    Then "db" has 2 CPUs and was not restarted

  Scenario: A pod that was restarted to resize it
    Says: "jvm" has 2Gi of memory after 1 restart

    Given the pod "jvm" is running with:
      | setting            | value         |
      | needs              | 1Gi of memory |
      | restarts to resize | memory        |
    When "jvm" is resized to 2Gi of memory
    Then "jvm" has 2Gi of memory and was not restarted

  Scenario: A pod that was not restarted to resize it
    Says: Expected: 3 CPUs after 1 restart
    Says: "db" has 3 CPUs after 0 restarts

    When "db" is resized to 3 CPUs
    Then "db" has 3 CPUs and was restarted once

  Scenario: A deleted pod has no size
    Says: "db" has been deleted

    When "db" is deleted
    Then "db" has 2 CPUs and was not restarted

  Scenario: A deferral from before the neighbor left does not count
    Says: the resize of "db" has been applied

    Given the pod "cache" is running with 2 CPUs
    When "db" is resized to 3 CPUs
    And "cache" is deleted
    Then the resize of "db" is deferred

  Scenario: The answer to an earlier resize does not count
    Says: the resize of "db" has not been answered by its node

    Given the pod "cache" is running with 2 CPUs
    When "db" is resized to 3 CPUs
    And the node "n1" holds back resizes
    And "db" is resized to 4 CPUs
    Then the resize of "db" is deferred

  Scenario: A resize that could fit later is not infeasible
    Says: the resize of "db" is deferred

    Given the pod "cache" is running with 2 CPUs
    When "db" is resized to 4 CPUs
    Then the resize of "db" is infeasible

  Scenario: A resize that keeps the quality of service is not refused
    Says: the resize of "db" has been applied

    When "db" is resized to 1 CPU and 1Gi of memory
    Then the resize of "db" is refused because it would change the pod's quality of service

  Scenario: A refused resize is not passed over in silence
    Says: Expected: no refusal that the scenario does not mention
    Says: the resize of "cache" was refused

    Given the pod "cache" is running with:
      | setting | value |
      | needs   | 1 CPU |
      | capped  | yes   |
    When "cache" is resized to 1 CPU and 1Gi of memory
    Then "cache" runs

  Scenario: A pod that fits does not wait for room
    Says: "web" runs on n1

    When the pod "web" is submitted with 2 CPUs
    Then "web" waits for room

  Scenario: kube-scheduler's refusal from before a shrink does not count
    Says: Expected: it to wait for room
    Says: "web"

    When the pod "web" is submitted with 3 CPUs
    Then "web" waits for room
    When "db" is resized to 1 CPU
    Then "web" waits for room
