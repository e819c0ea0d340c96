@extra
Feature: False claims about roles

  Background:
    Given these nodes:
      | node | rack | has    | labels     |
      | c1   | c    | 8 CPUs | model=cpu  |
      | a1   | a    | 1 GPU  | model=a100 |
      | a2   | b    | 1 GPU  | model=a100 |
    And these flavors:
      | flavor | node labels |
      | cpu    | model=cpu   |
      | a100   | model=a100  |
    And a queue "research" with these quotas:
      | flavor | quota  |
      | cpu    | 0 GPUs |
      | a100   | 2 GPUs |
    And the ray cluster "tune" is running in "research" with:
      | setting        | value |
      | pods           | 2     |
      | each pod needs | 1 GPU |

  Scenario: A head elsewhere counts against the whole cluster
    Says: "tune" runs on c1 (model=cpu)

    Then "tune" runs only on nodes labeled "model=a100"

  Scenario: A head with another flavor counts against the whole cluster
    Says: the head of "tune" is given "cpu"

    Then "tune" is given the flavor "a100"

  Scenario: A role on other labels
    Says: counting only its "head" pods, "tune" runs on c1 (model=cpu)

    Then the head of "tune" runs only on nodes labeled "model=a100"

  Scenario: A role in two racks
    Says: counting only its "worker" pods, "tune" runs in 2 racks: a, b

    Then the workers of "tune" run in one rack

  Scenario: A role is not counted with the others
    Says: "tune" runs in 2 nodes: a1, a2

    Then the workers of "tune" run across 3 nodes

  Scenario: A role on another node
    Says: counting only its "head" pods, "tune" runs on c1

    Then the head of "tune" runs on the node "a1"

  Scenario: A role with no ranks
    Says: counting only its "head" pods, the pods of "tune" have no ranks

    Then the ranks of the head of "tune" follow the topology

  Scenario: A role with another flavor
    Says: counting only its "worker" pods, "tune" is given "a100"

    Then the workers of "tune" are given the flavor "cpu"

  Scenario: A head that has a node
    Says: "tune" runs on a1, a2, c1

    Then the head of "tune" finds no node

  Scenario: A Ray cluster with no head does not run, whatever its state says
    Says: has 2 of its 3 pods running (1 unschedulable)

    When the node "c1" is cordoned
    And the head of "tune" is deleted
    Then the workers of "tune" run across 2 nodes
