Feature: False claims about what always holds

  Background:
    Given 1 block of 2 racks of 2 nodes, each with 1 GPU
    And a topology-aware queue "training" with a quota of 4 GPUs

  Scenario: A pod takes the place that was kept for held work
    Says: the node "node-1" has 1 GPU, and is allocated 2 GPUs, by "bert", "intruder"

    When the job "bert" is submitted to "training" with:
      | setting        | value |
      | each pod needs | 1 GPU |
      | pods are held  | yes   |
    And the pod "intruder" is running with 1 GPU on the node "node-1"
    Then no node is overcommitted

  Scenario: A quota is cut under running work
    Says: "training" uses 2 GPUs of the flavor "training", with a quota of 1 GPU

    Given the job "bert" is running in "training" with 2 pods of 1 GPU each
    When the quota of "training" is changed to 1 GPU
    Then no queue is over its quota

  Scenario: Admitted work has no pod running
    Says: "bert" is admitted, and has 0 of its 1 pod running

    When the job "bert" is submitted to "training" with:
      | setting        | value |
      | each pod needs | 1 GPU |
      | pods are held  | yes   |
    Then all admitted work runs whole

  Scenario: A node is moved to another rack under running work
    Says: "bert" runs in 2 racks

    Given the job "bert" is running in "training" with 2 pods of 1 GPU each, required in one rack
    When the node "node-2" is labeled "cloud.provider.com/topology-rack=rack-2"
    Then all running work keeps to its required domains

  Scenario: A node is moved out from among a job's ranks
    Says: in "bert", rank 2 returns to the rack

    Given the job "bert" is running in "training" with 4 pods of 1 GPU each, required in one block
    When the node "node-1" is labeled "cloud.provider.com/topology-rack=rack-2"
    Then all running work has its ranks in order

  Scenario: Work that fits is kept waiting by a queue on hold
    Says: there is quota of "training" and room on node-1, node-2, yet "bert" waits because its queue is closed

    When the queue "training" is put on hold
    And the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
    Then no work waits that plainly fits

  @extra
  Scenario: One group of several has a node moved to another rack
    Says: in "server", ranks
    Says: block-1/rack-1, block-1/rack-2

    Given the leader worker set "server" is running in "training" with:
      | setting        | value                |
      | pods           | 4                    |
      | groups         | 2                    |
      | each pod needs | 1 GPU                |
      | placement      | required in one rack |
    When the node "node-2" is labeled "cloud.provider.com/topology-rack=rack-2"
    Then all running work keeps to its required domains
