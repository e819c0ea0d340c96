Feature: Where a job's pods go
  A job may require its pods to share a node, a rack, a block or a zone, or only prefer
  it. These scenarios take each choice at each level, for each way of running pods.

  Rule: A requirement holds at every level

    Background:
      Given these nodes:
        | node | zone  | block | rack | has    |
        | n1   | north | b1    | r1   | 2 GPUs |
        | n2   | north | b1    | r1   | 2 GPUs |
        | n3   | north | b1    | r2   | 2 GPUs |
        | n4   | north | b2    | r1   | 2 GPUs |
        | n5   | south | b3    | r1   | 2 GPUs |
      And a topology-aware queue "training" with a quota of 10 GPUs

    Scenario Outline: The largest <level> takes a job that just fits, and no larger one
      When the job "too large" is submitted to "training" with <more> pods of 1 GPU each, required in one <level>
      And the job "just right" is submitted to "training" with <most> pods of 1 GPU each, required in one <level>
      Then "just right" runs in one <level>
      When "just right" is deleted
      Then "too large" waits because there is no room for it

      Examples:
        | level | most | more |
        | node  | 2    | 3    |
        | rack  | 4    | 5    |
        | block | 6    | 7    |
        | zone  | 8    | 9    |

    Scenario Outline: A job that prefers one <level> and cannot have it takes two
      When the job "bert" is submitted to "training" with <pods> pods of 1 GPU each, preferably in one <level>
      Then "bert" runs across 2 <level>s
      And the ranks of "bert" follow the topology

      Examples:
        | level | pods |
        | node  | 3    |
        | rack  | 5    |
        | block | 7    |
        | zone  | 9    |

    Scenario: A preference that can be met is met
      Given the pod "monitor" is running with 1 GPU on the node "n3"
      When the job "bert" is submitted to "training" with 4 pods of 1 GPU each, preferably in one rack
      Then "bert" runs on the nodes "n1" and "n2"

    @capability:best-fit
    Scenario: A job that may run anywhere fills the gaps first
      Given the pod "monitor" is running with 1 GPU on the node "n2"
      And the pod "exporter" is running with 1 GPU on the node "n3"
      And the pod "notebook" is running with 1 GPU on the node "n5"
      When the job "bert" is submitted to "training" with 3 pods of 1 GPU each, anywhere
      Then "bert" runs on the nodes "n2", "n3" and "n5"

  Rule: Ranks are in order however the pods are run

    Background:
      Given 2 blocks of 2 racks of 2 nodes, each with 1 GPU
      And a topology-aware queue "training" with a quota of 8 GPUs

    Scenario Outline: The ranks of a <kind> take the nodes of a block in order
      When the <kind> "bert" is submitted to "training" with:
        | setting        | value                 |
        | pods           | 3                     |
        | each pod needs | 1 GPU                 |
        | placement      | required in one block |
      Then "bert" runs with these ranks:
        | rank | node   |
        | 0    | node-1 |
        | 1    | node-2 |
        | 2    | node-3 |

      Examples:
        | kind         |
        | job          |
        | pod group    |
        | stateful set |

    Scenario Outline: A <kind> that asks for no placement is still kept together
      When the <kind> "bert" is submitted to "training" with:
        | setting        | value |
        | pods           | 4     |
        | each pod needs | 1 GPU |
      Then "bert" runs with these ranks:
        | rank | node   |
        | 0    | node-1 |
        | 1    | node-2 |
        | 2    | node-3 |
        | 3    | node-4 |

      Examples:
        | kind      |
        | job       |
        | pod group |

    Scenario: A pod group runs in an ordinary queue too
      Given a queue "ordinary" with a quota of 4 GPUs
      When the pod group "bert" is submitted to "ordinary" with:
        | setting        | value |
        | pods           | 4     |
        | each pod needs | 1 GPU |
      Then "bert" runs across 4 nodes

  Rule: A placed job runs to its end

    Background:
      Given 2 blocks of 2 racks of 2 nodes, each with 1 GPU
      And a topology-aware queue "training" with a quota of 8 GPUs

    @capability:name-tie-break
    Scenario Outline: A job finishes where it was placed: <placement>
      When the job "bert" is submitted to "training" with 3 pods of 1 GPU each, <placement>
      Then "bert" runs on the nodes "node-1", "node-2" and "node-3"
      When "bert" finishes
      Then "bert" has finished

      Examples:
        | placement              |
        | preferably in one rack |
        | required in one block  |

    Scenario: A job that runs two pods at a time takes two nodes, and finishes
      When the job "sweep" is submitted to "training" with:
        | setting        | value                 |
        | pods           | 3                     |
        | pods at a time | 2                     |
        | each pod needs | 1 GPU                 |
        | placement      | required in one block |
      Then "sweep" runs across 2 nodes
      When "sweep" finishes
      Then "sweep" has finished

  Rule: A slice is never split

    Background:
      Given 2 blocks of 2 racks of 2 nodes, each with 3 GPUs
      And a topology-aware queue "training" with a quota of 24 GPUs

    Scenario: Each pair of ranks shares a node, though that leaves a GPU idle
      When the job "bert" is submitted to "training" with:
        | setting        | value                 |
        | pods           | 6                     |
        | each pod needs | 1 GPU                 |
        | placement      | required in one block |
        | slices         | 2 pods per node       |
      Then every 2 ranks of "bert" share one node
      And "bert" runs across 3 nodes
      And "bert" runs in one block

    Scenario: A slice that no rack can hold keeps the job waiting
      When the job "bert" is submitted to "training" with:
        | setting        | value           |
        | pods           | 14              |
        | each pod needs | 1 GPU           |
        | slices         | 7 pods per rack |
      Then "bert" waits because there is no room for it

    @known-fault:kueue<0.18.10:step-4:https://github.com/kubernetes-sigs/kueue/pull/13223
    @known-fault:kueue>=0.19,<0.19.6:step-4:https://github.com/kubernetes-sigs/kueue/pull/13223
    Scenario: A last slice that is short gets its room too
      Kueue admits all five pods and keeps room for four, so the fifth never starts.

      When the job "bert" is submitted to "training" with:
        | setting        | value                   |
        | pods           | 5                       |
        | each pod needs | 2 GPUs                  |
        | placement      | preferably in one block |
        | slices         | 2 pods per rack         |
      Then "bert" is admitted
      When the job "gpt" is submitted to "training" with 4 pods of 2 GPUs each
      Then "gpt" waits because there is no room for it
      And "bert" runs

    @needs:kueue>=0.19
    Scenario: Slices nest
      When the job "bert" is submitted to "training" with:
        | setting        | value                            |
        | pods           | 8                                |
        | each pod needs | 1 GPU                            |
        | placement      | required in one block            |
        | slices         | 4 pods per rack, 2 pods per node |
      Then every 4 ranks of "bert" share one rack
      And every 2 ranks of "bert" share one node

  Rule: A topology may end above the node, and leave the choice of node to the scheduler

    Background:
      Given 1 block of 2 racks of 2 nodes, each with 4 GPUs

    Scenario: A job that fits in a rack gets one, and a larger one waits
      Given the topology ends at the rack
      And a topology-aware queue "training" with a quota of 16 GPUs
      When the job "large" is submitted to "training" with 3 pods of 4 GPUs each, required in one rack
      Then "large" waits because there is no room for it
      When the job "small" is submitted to "training" with 2 pods of 4 GPUs each, required in one rack
      Then "small" runs in one rack

    @known-fault:kueue<0.20:step-4:https://github.com/kubernetes-sigs/kueue/issues/14191
    Scenario Outline: A job that its nodes cannot hold waits, though their <level> has enough in all
      Given the topology ends at the <level>
      And a topology-aware queue "training" with a quota of 16 GPUs
      When the job "wide" is submitted to "training" with <pods> of <needs> each, required in one <level>
      Then "wide" waits because there is no room for it

      Examples: A pod is larger than any node
        | level | pods  | needs  |
        | rack  | 1 pod | 8 GPUs |

      Examples: Each of four nodes has 8 CPUs, and so holds one pod
        | level | pods   | needs  |
        | block | 5 pods | 5 CPUs |
