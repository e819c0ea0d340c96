@extra @kinds
Feature: Topology for work that has parts
  A large run is often several jobs, or a launcher with its workers, or groups that each
  have a leader. Each operator numbers its pods in its own way. Neighbors by those numbers
  must still be neighbors in the data center.

  Background:
    Given 2 blocks of 2 racks of 2 nodes, each with 1 GPU
    And a topology-aware queue "training" with a quota of 8 GPUs

  Rule: Ranks run through one job and on into the next

    Scenario Outline: Three jobs of two pods take six nodes in order
      When the <kind> "bert" is submitted to "training" with:
        | setting        | value                   |
        | pods           | 6                       |
        | jobs           | 3                       |
        | each pod needs | 1 GPU                   |
        | placement      | preferably in one block |
      Then "bert" runs with these ranks:
        | rank | node   |
        | 0    | node-1 |
        | 1    | node-2 |
        | 2    | node-3 |
        | 3    | node-4 |
        | 4    | node-5 |
        | 5    | node-6 |

      Examples:
        | kind      |
        | job set   |
        | train job |

    Scenario Outline: With slices, no job is split between blocks
      When the <kind> "bert" is submitted to "training" with:
        | setting        | value            |
        | pods           | 6                |
        | jobs           | 2                |
        | each pod needs | 1 GPU            |
        | placement      | <placement>      |
        | slices         | 3 pods per block |
      Then "bert" runs with these ranks:
        | rank | node   |
        | 0    | node-1 |
        | 1    | node-2 |
        | 2    | node-3 |
        | 3    | node-5 |
        | 4    | node-6 |
        | 5    | node-7 |

      Examples:
        | kind      | placement               |
        | job set   | preferably in one block |
        | job set   |                         |
        | train job | preferably in one block |
        | train job |                         |

  Rule: A wrapper does not hide what its job asks for

    Scenario: A wrapped job that prefers a rack spreads no further than it must
      When the app wrapper "bert" is submitted to "training" with:
        | setting        | value                  |
        | pods           | 4                      |
        | each pod needs | 1 GPU, 200m CPU        |
        | placement      | preferably in one rack |
      Then "bert" runs across 2 racks
      And "bert" runs in one block

    Scenario: A wrapped job passes over a block that is partly taken
      Given the pod "monitor" is running with 1 GPU on the node "node-1"
      When the app wrapper "bert" is submitted to "training" with:
        | setting        | value                  |
        | pods           | 4                      |
        | each pod needs | 1 GPU                  |
        | placement      | preferably in one rack |
      Then "bert" runs on the nodes "node-5", "node-6", "node-7" and "node-8"

    Scenario: A wrapped job keeps its ranks in order
      When the app wrapper "bert" is submitted to "training" with:
        | setting        | value                 |
        | pods           | 4                     |
        | each pod needs | 1 GPU                 |
        | placement      | required in one block |
      Then "bert" runs with these ranks:
        | rank | node   |
        | 0    | node-1 |
        | 1    | node-2 |
        | 2    | node-3 |
        | 3    | node-4 |

  Rule: A launcher does not disturb the order of its workers

    Scenario Outline: Workers are in order, wherever their launcher or master is
      When the <kind> "bert" is submitted to "training" with:
        | setting          | value                   |
        | pods             | 3                       |
        | each pod needs   | 1 GPU                   |
        | placement        | preferably in one block |
        | <role> placement | preferably in one rack  |
      Then "bert" runs with these ranks:
        | rank | node   |
        | 0    | node-1 |
        | 1    | node-2 |
        | 2    | node-3 |

      Examples:
        | kind        | role     |
        | mpi job     | launcher |
        | pytorch job | master   |

    Scenario: A launcher that works too takes rank 0, and the workers follow in order
      When the mpi job "bert" is submitted to "training" with:
        | setting              | value                   |
        | pods                 | 3                       |
        | each pod needs       | 1 GPU                   |
        | placement            | preferably in one block |
        | launcher placement   | preferably in one rack  |
        | launcher is a worker | yes                     |
      Then "bert" runs with these ranks:
        | rank | node   |
        | 0    | node-1 |
        | 1    | node-1 |
        | 2    | node-2 |
        | 3    | node-3 |

    Scenario: A launcher that is placed with its workers sits beside the first of them
      When the mpi job "bert" is submitted to "training" with:
        | setting              | value                 |
        | pods                 | 3                     |
        | each pod needs       | 1 GPU                 |
        | placement            | required in one block |
        | launcher is a worker | yes                   |
      Then "bert" runs with these ranks:
        | rank | node   |
        | 0    | node-1 |
        | 1    | node-1 |
        | 2    | node-2 |
        | 3    | node-3 |

    Scenario: A Ray job's workers share a block, while its head and submitter are placed on their own
      When the ray job "tune" is submitted to "training" with:
        | setting             | value                   |
        | pods                | 3                       |
        | each pod needs      | 1 GPU                   |
        | placement           | preferably in one block |
        | head placement      | preferably in one rack  |
        | submitter placement | required in one block   |
      Then the workers of "tune" run across 3 nodes
      And the workers of "tune" run in one block
      And the head of "tune" runs across 1 node

  Rule: Each group of a leader and its workers stays whole

    Scenario: Two groups take a block each
      When the leader worker set "llama" is submitted to "training" with:
        | setting        | value                 |
        | pods           | 6                     |
        | groups         | 2                     |
        | each pod needs | 1 GPU                 |
        | placement      | required in one block |
      Then "llama" runs on the nodes "node-1", "node-2", "node-3", "node-5", "node-6" and "node-7"
      And every 3 ranks of "llama" share one block
      And the ranks of "llama" take the nodes of each block in order

    Scenario: A leader that is placed apart leaves a whole block to its workers
      When the leader worker set "llama" is submitted to "training" with:
        | setting          | value                 |
        | pods             | 5                     |
        | each pod needs   | 1 GPU                 |
        | placement        | required in one block |
        | leader placement | required in one block |
      Then "llama" runs across 2 blocks
      And the workers of "llama" run in one block
      And the ranks of the workers of "llama" follow the topology
      And the ranks of "llama" take the nodes of each block in order

    Scenario: A leader that is placed with its workers comes first among them
      When the leader worker set "llama" is submitted to "training" with:
        | setting        | value                 |
        | pods           | 4                     |
        | each pod needs | 1 GPU                 |
        | placement      | required in one block |
        | leader needs   | 1 GPU                 |
      Then "llama" runs with these ranks:
        | rank | node   |
        | 0    | node-1 |
        | 1    | node-2 |
        | 2    | node-3 |
        | 3    | node-4 |

    Scenario: A leader that needs no GPU shares a node with its first worker
      When the leader worker set "llama" is submitted to "training" with:
        | setting        | value                 |
        | pods           | 8                     |
        | groups         | 2                     |
        | each pod needs | 1 GPU, 200m CPU       |
        | placement      | required in one block |
        | leader needs   | 200m CPU              |
      Then the leaders of "llama" run on the nodes "node-1" and "node-5"
      And the workers of "llama" run on the nodes "node-1", "node-2", "node-3", "node-5", "node-6" and "node-7"
      And every 4 ranks of "llama" share one block
      And the ranks of "llama" follow the topology

  Rule: Losing a node never splits a slice

    Scenario: A spare node in the slice's block takes over
      Given the job set "bert" is running in "training" with:
        | setting        | value                   |
        | pods           | 3                       |
        | each pod needs | 1 GPU                   |
        | placement      | preferably in one block |
        | slices         | 3 pods per block        |
      When the node running rank 0 of "bert" is lost
      Then "bert" runs on the nodes "node-2", "node-3" and "node-4"
      And "bert" was never evicted

    Scenario: With no spare in its rack, the whole slice moves to another
      Given the job set "bert" is running in "training" with:
        | setting        | value                   |
        | pods           | 2                       |
        | each pod needs | 1 GPU                   |
        | placement      | preferably in one block |
        | slices         | 2 pods per rack         |
      When the node running rank 0 of "bert" is lost
      Then "bert" is evicted
      And "bert" runs on the nodes "node-3" and "node-4"
