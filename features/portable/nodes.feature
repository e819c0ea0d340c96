Feature: Node changes on any scheduler

  Background:
    Given these nodes:
      | node | block | rack | has   | labels     |
      | a1   | b1    | r1   | 1 GPU | model=a100 |
      | a2   | b1    | r1   | 1 GPU | model=a100 |
      | a3   | b1    | r1   | 1 GPU | model=a100 |
      | h1   | b2    | r2   | 1 GPU | model=h100 |
      | h2   | b2    | r2   | 1 GPU | model=h100 |
    And a topology-aware queue "training" with a quota of 16 GPUs

  Scenario: A job takes the only rack that is large enough
    When the job "bert" is submitted to "training" with 3 pods of 1 GPU each, required in one rack
    Then "bert" runs in the rack "r1"

  Scenario: A node selector decides the rack
    When the job "bert" is submitted to "training" with:
      | setting        | value                |
      | pods           | 2                    |
      | each pod needs | 1 GPU                |
      | placement      | required in one rack |
      | node selector  | model=a100           |
    Then "bert" runs in the rack "r1"

  Scenario: A cordoned node does not count
    Given the node "a1" is cordoned
    When the job "bert" is submitted to "training" with 3 pods of 1 GPU each, required in one rack
    Then "bert" waits because there is no room for it
    When the node "a1" is uncordoned
    Then "bert" runs in the rack "r1"

  Scenario: A tainted node does not count
    Given the node "h1" is tainted "repair=yes:NoSchedule"
    And the node "a1" is tainted "repair=yes:NoSchedule"
    When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
    Then "bert" runs on the nodes "a2" and "a3"

  Scenario: A waiting job starts when nodes join a rack
    When the job "bert" is submitted to "training" with 4 pods of 1 GPU each, required in one rack
    Then "bert" waits because there is no room for it
    When these nodes join:
      | node | rack | has   |
      | h3   | r2   | 1 GPU |
      | h4   | r2   | 1 GPU |
    Then "bert" runs in the rack "r2"

  Scenario: A deleted pod returns to the rack of its peers
    Given the job "bert" is running in "training" with 3 pods of 1 GPU each, required in one rack
    When the pod of rank 1 of "bert" is deleted
    Then only rank 1 of "bert" has restarted
    And "bert" runs in the rack "r1"

  Scenario: The pod of a lost node moves to a spare node of its rack
    Given the pod "a" is running with 1 GPU on the node "h1"
    And the node "a3" is cordoned
    And the job "bert" is running in "training" with 2 pods of 1 GPU each, required in one rack
    And the node "a3" is uncordoned
    When the node "a1" is lost
    Then "bert" runs on the nodes "a2" and "a3"
