Feature: Topology on mixed hardware
  Racks are bought over years, so they differ in size and one rack may hold two models
  of GPU. A job needs both the right hardware and the closeness that it asked for, and
  must keep both when machines fail.

  Rule: Each node counts for what it really holds

    Background:
      Given these nodes:
        | node | rack  | has    |
        | d1   | dense | 8 GPUs |
        | d2   | dense | 2 GPUs |
        | t1   | thin  | 2 GPUs |
        | t2   | thin  | 2 GPUs |
        | t3   | thin  | 2 GPUs |
      And a topology-aware queue "training" with a quota of 16 GPUs

    Scenario: Two unequal nodes hold a job that three small ones cannot
      When the job "bert" is submitted to "training" with 5 pods of 2 GPUs each, required in one rack
      Then "bert" runs on the nodes "d1" and "d2"
      And the ranks of "bert" follow the topology

    Scenario: Large pods wait for the large node, however many small ones are free
      When the job "first" is submitted to "training" with 2 pods of 4 GPUs each
      Then "first" runs on the node "d1"
      When the job "second" is submitted to "training" with 1 pod of 4 GPUs each
      Then "second" waits because there is no room for it

  Rule: A job gets one model in one rack

    Background:
      Given these nodes:
        | node | rack  | has   | labels     |
        | m1   | mixed | 1 GPU | model=a100 |
        | m2   | mixed | 1 GPU | model=a100 |
        | m3   | mixed | 1 GPU | model=h100 |
        | m4   | mixed | 1 GPU | model=h100 |
        | n1   | new   | 1 GPU | model=h100 |
        | n2   | new   | 1 GPU | model=h100 |
        | n3   | new   | 1 GPU | model=h100 |
        | o1   | old   | 1 GPU | model=a100 |
      And these flavors:
        | flavor | node labels | topology-aware |
        | a100   | model=a100  | yes            |
        | h100   | model=h100  | yes            |
      And a queue "training" with these quotas:
        | flavor | quota  |
        | a100   | 3 GPUs |
        | h100   | 5 GPUs |

    Scenario: A job that fits no rack of the first model takes a rack of the second
      When the job "bert" is submitted to "training" with 3 pods of 1 GPU each, required in one rack
      Then "bert" runs on the nodes "n1", "n2" and "n3"
      And "bert" is given the flavor "h100"

    Scenario: Two models in one rack do not add up
      When the job "bert" is submitted to "training" with 4 pods of 1 GPU each, required in one rack
      Then "bert" waits because there is no room for it

  Rule: Losing a whole rack never puts a job on hardware that it did not ask for

    Background:
      Given these nodes:
        | node | rack | has   | labels     |
        | a1   | a    | 1 GPU | model=h100 |
        | a2   | a    | 1 GPU | model=h100 |
        | b1   | b    | 1 GPU | model=a100 |
        | b2   | b    | 1 GPU | model=a100 |
      And these flavors:
        | flavor | node labels | topology-aware |
        | h100   | model=h100  | yes            |
        | a100   | model=a100  | yes            |
      And a queue "training" with these quotas:
        | flavor | quota  |
        | h100   | 4 GPUs |
        | a100   | 2 GPUs |

    Scenario: A job that takes any model moves to the rack that is left
      When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
      Then "bert" runs on the nodes "a1" and "a2"
      When the whole rack "a" is lost
      Then "bert" is evicted
      And "bert" runs on the nodes "b1" and "b2"
      And "bert" is given the flavor "a100"

    Scenario: A job that needs the lost model waits for new machines
      Given the job "bert" is running in "training" with:
        | setting        | value                |
        | pods           | 2                    |
        | each pod needs | 1 GPU                |
        | placement      | required in one rack |
        | node selector  | model=h100           |
      When the whole rack "a" is lost
      Then "bert" waits because there is no room for it
      When these nodes join:
        | node | rack | has   | labels     |
        | c1   | c    | 1 GPU | model=h100 |
        | c2   | c    | 1 GPU | model=h100 |
      Then "bert" runs on the nodes "c1" and "c2"

  Rule: A machine that is in two flavors is not promised twice

    Background:
      Given these nodes:
        | node | has   | labels                    |
        | a1   | 1 GPU | model=h100, pool=reserved |
      And these flavors:
        | flavor   | node labels   | topology-aware |
        | h100     | model=h100    | yes            |
        | reserved | pool=reserved | yes            |

    @known-fault:kueue<0.18:step-5:https://github.com/kubernetes-sigs/kueue/issues/10659
    Scenario: Two queues reach one GPU through different flavors
      Given a queue "research" with these quotas:
        | flavor | quota |
        | h100   | 1 GPU |
      And a queue "production" with these quotas:
        | flavor   | quota |
        | reserved | 1 GPU |
      And the job "first" is running in "research" with 1 pod of 1 GPU each
      When the job "second" is submitted to "production" with 1 pod of 1 GPU each
      Then "second" waits because there is no room for it

    @known-fault:kueue<0.18:step-4:https://github.com/kubernetes-sigs/kueue/issues/10659
    Scenario: One queue reaches one GPU through both flavors
      Given a queue "research" with these quotas:
        | flavor   | quota |
        | h100     | 1 GPU |
        | reserved | 1 GPU |
      And the job "first" is running in "research" with 1 pod of 1 GPU each
      When the job "second" is submitted to "research" with 1 pod of 1 GPU each
      Then "second" waits because there is no room for it

  Rule: Quota with no machine behind it does not keep urgent work waiting

    Background:
      Given these nodes:
        | node | has   | labels     |
        | a1   | 1 GPU | model=a100 |
        | h1   | 1 GPU | model=h100 |
      And these flavors:
        | flavor | node labels | topology-aware |
        | a100   | model=a100  | yes            |
        | h100   | model=h100  | yes            |
      And a queue "training" with these quotas:
        | flavor | quota |
        | a100   | 1 GPU |
        | h100   | 1 GPU |
      And urgent work may evict less urgent work in "training"
      And the job "routine" is running in "training" with 1 pod of 1 GPU each

    @known-fault:kueue<=0.19.2:step-3:https://github.com/kubernetes-sigs/kueue/issues/10824
    Scenario: Urgent work makes room in the first flavor when the second has no free node
      Given the node "h1" is cordoned
      When the job "urgent" is submitted to "training" with:
        | setting        | value |
        | each pod needs | 1 GPU |
        | priority       | 100   |
      Then "routine" is evicted to make room for "urgent"
      And "urgent" runs on the node "a1"

    @known-fault:kueue<=0.19.2:step-3:https://github.com/kubernetes-sigs/kueue/issues/10824
    Scenario: Urgent work makes room in the first flavor when an unqueued pod fills the second
      Given the pod "notebook" is running with 1 GPU on the node "h1"
      When the job "urgent" is submitted to "training" with:
        | setting        | value |
        | each pod needs | 1 GPU |
        | priority       | 100   |
      Then "routine" is evicted to make room for "urgent"
      And "urgent" runs on the node "a1"

    Scenario: A queue that evicts before it tries the next flavor is not misled
      Given the node "h1" is cordoned
      And the queue "training" evicts before it tries the next flavor
      When the job "urgent" is submitted to "training" with:
        | setting        | value |
        | each pod needs | 1 GPU |
        | priority       | 100   |
      Then "routine" is evicted to make room for "urgent"
      And "urgent" runs on the node "a1"

  Rule: Only room that a pod can really use is promised

    @known-fault:kueue<0.20:step-5:https://github.com/kubernetes-sigs/kueue/issues/6868
    Scenario: A tainted node adds nothing to its rack, though the topology ends there
      Given these nodes:
        | node | rack | has   | taints                 |
        | a1   | a    | 1 GPU |                        |
        | a2   | a    | 1 GPU |                        |
        | a3   | a    | 1 GPU | faulty=true:NoSchedule |
      And the topology ends at the rack
      And a topology-aware queue "training" with a quota of 3 GPUs
      When the job "bert" is submitted to "training" with 3 pods of 1 GPU each, required in one rack
      Then "bert" waits because there is no room for it

    @known-fault:kueue<0.18.5:step-6:https://github.com/kubernetes-sigs/kueue/issues/13878
    @known-fault:kueue==0.19.0:step-6:https://github.com/kubernetes-sigs/kueue/issues/13878
    Scenario: A flavor that is re-created remembers which nodes are in use
      Given 1 block of 1 rack of 2 nodes, each with 1 GPU
      And a topology-aware queue "training" with a quota of 4 GPUs
      And the job "bert" is running in "training" with 2 pods of 1 GPU each
      When the flavor "training" is force-deleted and re-created
      And the job "gpt" is submitted to "training" with 1 pod of 1 GPU each
      Then "gpt" waits because there is no room for it
      When "bert" finishes
      Then "gpt" runs
