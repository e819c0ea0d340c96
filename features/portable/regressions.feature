Feature: Reported faults on any scheduler

  # Only the lab can be a cluster of one rack.
  @needs:kwok
  @known-fault:kai<0.19.2:step-4:https://github.com/kai-scheduler/KAI-Scheduler/issues/2593
  Scenario: A job that requires a block runs on a cluster of one rack
    Given 1 block of 1 rack of 2 nodes, each with 1 GPU
    And a topology-aware queue "training" with a quota of 8 GPUs
    When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one block
    Then no work waits that plainly fits
    And "bert" runs in one block

  # n5 gives b2 a second rack. Without one, the fault above would keep the slice out of b2.
  @known-fault:kai==0.16.9:step-7:https://github.com/kai-scheduler/KAI-Scheduler/issues/2318
  Scenario: A lost slice returns to the block of its job
    Given these nodes:
      | node | block | rack | has    |
      | n1   | b1    | r1   | 1 GPU  |
      | n2   | b1    | r2   | 1 GPU  |
      | n3   | b2    | r3   | 1 GPU  |
      | n4   | b1    | r4   | 4 GPUs |
      | n5   | b2    | r5   | 2 CPUs |
    And a topology-aware queue "training" with a quota of 8 GPUs
    And the node "n4" is cordoned
    And the job "bert" is running in "training" with:
      | setting        | value                 |
      | pods           | 2                     |
      | each pod needs | 1 GPU                 |
      | placement      | required in one block |
      | slices         | 1 pod per rack        |
    And the node "n4" is uncordoned
    When the node "n1" is lost
    Then "bert" runs in the block "b1"

  @known-fault:volcano<1.14.3:step-6:https://github.com/volcano-sh/volcano/issues/5205
  Scenario: A job that prefers a rack takes the free one, though other racks have larger nodes
    Given these nodes:
      | node | block | rack | has            |
      | a1   | b1    | r1   | 1 GPU, 64 CPUs |
      | a2   | b1    | r1   | 1 GPU, 64 CPUs |
      | b1   | b1    | r2   | 1 GPU, 64 CPUs |
      | b2   | b1    | r2   | 1 GPU, 64 CPUs |
      | c1   | b1    | r3   | 1 GPU, 1 CPU   |
      | c2   | b1    | r3   | 1 GPU, 1 CPU   |
    And a topology-aware queue "training" with a quota of 8 GPUs
    And the pod "a" is running with 1 GPU on the node "a1"
    And the pod "b" is running with 1 GPU on the node "b1"
    When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, preferably in one rack
    Then "bert" runs in the rack "r3"
