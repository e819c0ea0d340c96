Feature: Mixed hardware
  A cluster holds GPUs of several models and makers, at very different prices. A flavor
  names one kind of machine, and a queue has a quota of each flavor that it may use.
  A team's work lands on the hardware that its quota pays for, and on no other.

  Rule: Flavors are tried in the queue's order

    Background:
      Given these nodes:
        | node  | has    | labels     |
        | old-1 | 4 GPUs | model=a100 |
        | new-1 | 4 GPUs | model=h100 |
      And these flavors:
        | flavor | node labels |
        | a100   | model=a100  |
        | h100   | model=h100  |

    Scenario Outline: Work takes the flavor that is listed first: <first>
      Given a queue "research" with these quotas:
        | flavor   | quota  |
        | <first>  | 4 GPUs |
        | <second> | 4 GPUs |
      When the job "bert" is submitted to "research" with 4 pods of 1 GPU each
      Then "bert" is given the flavor "<first>"
      And "bert" runs only on nodes labeled "model=<first>"

      Examples:
        | first | second |
        | a100  | h100   |
        | h100  | a100   |

    Scenario: Work spills to the next flavor, but is never split between two
      Given a queue "research" with these quotas:
        | flavor | quota  |
        | a100   | 4 GPUs |
        | h100   | 4 GPUs |
      And the job "first" is running in "research" with 3 pods of 1 GPU each
      When the job "second" is submitted to "research" with 3 pods of 1 GPU each
      Then "second" runs only on nodes labeled "model=h100"
      And "research" uses 3 GPUs of the flavor "h100"
      When the job "third" is submitted to "research" with 2 pods of 1 GPU each
      Then "third" waits because the quota is used up

    Scenario: Idle hardware that the quota does not pay for stays idle
      Given a queue "students" with these quotas:
        | flavor | quota  |
        | a100   | 4 GPUs |
      And the job "first" is running in "students" with 4 pods of 1 GPU each
      When the job "second" is submitted to "students" with 1 pod of 1 GPU each
      Then "second" waits because the quota is used up

  Rule: A job may choose among the flavors of its queue

    Background:
      Given these nodes:
        | node    | has    | labels     |
        | small-1 | 4 GPUs | model=l4   |
        | old-1   | 4 GPUs | model=a100 |
        | new-1   | 4 GPUs | model=h100 |
      And these flavors:
        | flavor | node labels |
        | l4     | model=l4    |
        | a100   | model=a100  |
        | h100   | model=h100  |
      And a queue "research" with these quotas:
        | flavor | quota  |
        | l4     | 4 GPUs |
        | a100   | 4 GPUs |
        | h100   | 4 GPUs |

    Scenario Outline: A <setting> of <choice> passes over the flavors that it rules out
      When the job "bert" is submitted to "research" with:
        | setting        | value    |
        | each pod needs | 4 GPUs   |
        | <setting>      | <choice> |
      Then "bert" is given the flavor "<flavor>"
      And "bert" runs only on nodes labeled "model=<flavor>"

      Examples:
        | setting       | choice                   | flavor |
        | node selector | model=h100               | h100   |
        | node affinity | model=h100 or model=a100 | a100   |

    Scenario Outline: A <setting> that rules out every flavor makes the job wait
      When the job "picky" is submitted to "research" with:
        | setting        | value    |
        | each pod needs | 1 GPU    |
        | <setting>      | <choice> |
      Then "picky" waits because no flavor suits it

      Examples:
        | setting       | choice                    |
        | node selector | model=b200                |
        | node affinity | model=b200 or model=gb200 |

  Rule: A label that one flavor names does not rule out another

    @known-fault:kueue<0.17.6:step-5:https://github.com/kubernetes-sigs/kueue/issues/12446
    @known-fault:kueue>=0.18,<0.18.2:step-5:https://github.com/kubernetes-sigs/kueue/issues/12446
    Scenario Outline: A <setting> may name a model that its flavor does not mention
      Given these nodes:
        | node | has   | labels                  |
        | a1   | 1 GPU | pool=reserved, model=l4 |
        | b1   | 1 GPU | pool=spot, model=h100   |
      And these flavors:
        | flavor    | node labels           |
        | reserved  | pool=reserved         |
        | spot-h100 | pool=spot, model=h100 |
      And a queue "research" with these quotas:
        | flavor    | quota |
        | reserved  | 1 GPU |
        | spot-h100 | 1 GPU |
      When the job "bert" is submitted to "research" with:
        | setting        | value                   |
        | each pod needs | 1 GPU                   |
        | <setting>      | pool=reserved, model=l4 |
      Then "bert" runs on the node "a1"

      Examples:
        | setting       |
        | node selector |
        | node affinity |

  Rule: Each maker's devices have a quota of their own

    Background:
      Given these nodes:
        | node  | has                      | labels       |
        | green | 4 GPUs and 2 of rdma/hca | maker=nvidia |
        | red   | 4 of amd.com/gpu         | maker=amd    |
        | blue  | 4 of habana.ai/gaudi     | maker=intel  |
      And these flavors:
        | flavor | node labels  |
        | nvidia | maker=nvidia |
        | amd    | maker=amd    |
      And a queue "research" with these quotas:
        | flavor | quota                    |
        | nvidia | 4 GPUs and 1 of rdma/hca |
        | amd    | 4 of amd.com/gpu         |

    Scenario: Work for each maker runs on that maker's machines
      When the job "rocm" is submitted to "research" with 2 pods of 2 of amd.com/gpu each
      And the job "cuda" is submitted to "research" with 3 pods of 1 GPU each
      Then "rocm" runs on the node "red"
      And "cuda" runs on the node "green"
      And "research" uses 3 GPUs and 4 of amd.com/gpu

    Scenario: Network adapters can run out before GPUs do
      Given the job "first" is running in "research" with 1 pod of 1 GPU and 1 of rdma/hca each
      When the job "second" is submitted to "research" with 1 pod of 1 GPU and 1 of rdma/hca each
      Then "second" waits because the quota is used up

    Scenario: A device with no quota is out of reach, though a node has it
      When the job "gaudi" is submitted to "research" with 1 pod of 1 of habana.ai/gaudi each
      Then "gaudi" waits because the queue has no quota for what it needs

  Rule: A job built for one architecture never runs on another

    Background:
      Given these nodes:
        | node     | labels                   |
        | graviton | kubernetes.io/arch=arm64 |
        | xeon     | kubernetes.io/arch=amd64 |
      And these flavors:
        | flavor | node labels              |
        | arm    | kubernetes.io/arch=arm64 |
        | x86    | kubernetes.io/arch=amd64 |
      And a queue "builds" with these quotas:
        | flavor | quota  |
        | arm    | 8 CPUs |
        | x86    | 4 CPUs |

    Scenario: It waits for its own kind, while portable work takes the other
      Given the job "legacy" is running in "builds" with:
        | setting        | value                    |
        | each pod needs | 4 CPUs                   |
        | node selector  | kubernetes.io/arch=amd64 |
      When the job "more legacy" is submitted to "builds" with:
        | setting        | value                    |
        | each pod needs | 4 CPUs                   |
        | node selector  | kubernetes.io/arch=amd64 |
      And the job "portable" is submitted to "builds" with 1 pod of 4 CPUs each
      Then "legacy" runs on the node "xeon"
      And "portable" runs on the node "graviton"
      And "more legacy" waits because the quota is used up

  Rule: Work takes a flavor from each group of resources that it needs

    Background:
      Given these nodes:
        | node        | has    | labels                    |
        | reserved-a  | 4 GPUs | pool=reserved, model=a100 |
        | reserved-h  | 4 GPUs | pool=reserved, model=h100 |
        | on-demand-a | 4 GPUs | pool=extra, model=a100    |
        | on-demand-h | 4 GPUs | pool=extra, model=h100    |
      And these flavors:
        | flavor    | node labels   |
        | reserved  | pool=reserved |
        | on-demand | pool=extra    |
        | a100      | model=a100    |
        | h100      | model=h100    |
      And a queue "research" with these quotas:
        | group   | flavor    | quota  |
        | compute | reserved  | 4 CPUs |
        | compute | on-demand | 8 CPUs |
        | devices | a100      | 2 GPUs |
        | devices | h100      | 4 GPUs |

    Scenario Outline: <what> spill to their next flavor, and the other group stays on its first
      When the job "bert" is submitted to "research" with 1 pod of <needs> each
      Then "bert" is given the flavor "<compute>"
      And "bert" is given the flavor "<devices>"
      And "bert" runs on the node "<node>"

      Examples:
        | what | needs             | compute   | devices | node        |
        | GPUs | 4 GPUs and 2 CPUs | reserved  | h100    | reserved-h  |
        | CPUs | 1 GPU and 6 CPUs  | on-demand | a100    | on-demand-a |

    Scenario: Plenty in one group does not make up for too little in another
      When the job "bert" is submitted to "research" with 2 pods of 1 GPU and 6 CPUs each
      Then "bert" waits because the quota is too small
