Feature: GPUs that are claimed as devices
  With Dynamic Resource Allocation, a job asks for a device by what it is, and one node may hold several
  models. A job on the wrong model runs out of memory or wastes it, and a device that is handed out twice
  corrupts both jobs.

  Background:
    Given GPUs are claimed as devices

  Rule: A job gets the model that it names

    Background:
      Given these nodes:
        | node  |
        | mixed |
        | old   |
      And these devices:
        | node  | has    | attributes |
        | mixed | 2 GPUs | model=h100 |
        | mixed | 2 GPUs | model=a100 |
        | old   | 4 GPUs | model=a100 |
      And a queue "research" with a quota of 6 GPUs

    Scenario: A job gets the model that it names, from a node that has two
      When the job "bert" is submitted to "research" with:
        | setting         | value      |
        | pods            | 2          |
        | each pod needs  | 1 GPU      |
        | device selector | model=h100 |
      Then "bert" runs on the node "mixed"
      And "bert" gets only devices with "model=h100"
      And "research" uses 2 GPUs
      And no device is allocated twice

    Scenario: A job waits for its model, though other models are free
      Given the job "first" is running in "research" with:
        | setting         | value      |
        | each pod needs  | 2 GPUs     |
        | device selector | model=h100 |
      When the job "second" is submitted to "research" with:
        | setting         | value      |
        | each pod needs  | 1 GPU      |
        | device selector | model=h100 |
      Then "second" waits for a device
      When the job "other" is submitted to "research" with 1 pod of 2 GPUs each
      Then "other" gets only devices with "model=a100"
      And "second" waits for a device
      When "first" finishes
      Then "second" gets only devices with "model=h100"
      And no device is allocated twice

    Scenario: A job that names a model which no node has holds no quota
      When the job "bert" is submitted to "research" with:
        | setting         | value      |
        | each pod needs  | 1 GPU      |
        | device selector | model=b200 |
      Then "bert" waits because its device claim cannot be met
      And "research" holds no quota

  Rule: A fallback is taken only when the preferred model is not free

    Background:
      Given these nodes:
        | node  |
        | mixed |
      And these devices:
        | node  | has    | attributes |
        | mixed | 2 GPUs | model=a100 |
        | mixed | 1 GPU  | model=h100 |

    Scenario: The first pod gets its preference, and the second its fallback
      Given the pod "first" is running with:
        | setting         | value                       |
        | needs           | 1 GPU                       |
        | device selector | model=h100, else model=a100 |
      And the pod "second" is running with:
        | setting         | value                       |
        | needs           | 1 GPU                       |
        | device selector | model=h100, else model=a100 |
      Then "first" gets only devices with "model=h100"
      And "second" gets only devices with "model=a100"

    @extra @later-release @needs:kueue>=0.20
    Scenario: A queued job with a fallback is charged once
      Given a queue "research" with a quota of 2 GPUs
      When the job "bert" is submitted to "research" with:
        | setting         | value                       |
        | each pod needs  | 2 GPUs                      |
        | device selector | model=h100, else model=a100 |
      Then "bert" gets only devices with "model=a100"
      And "research" uses 2 GPUs

  Rule: Devices count against the quota

    Background:
      Given 1 block of 1 rack of 2 nodes, each with 4 GPUs

    Scenario: A job is charged for the devices of all its pods
      Given a queue "research" with a quota of 6 GPUs
      When the job "bert" is submitted to "research" with 2 pods of 2 GPUs each
      Then "bert" runs
      And "research" uses 4 GPUs
      And no node is overcommitted
      When "bert" finishes
      Then "research" holds no quota

    Scenario: A job that needs more devices than the quota waits
      Given a queue "research" with a quota of 2 GPUs
      When the job "bert" is submitted to "research" with 1 pod of 4 GPUs each
      Then "bert" waits because the quota is too small

    Scenario: Two jobs fill the quota, and a third waits for one of them
      Given a queue "research" with a quota of 4 GPUs
      And the job "first" is running in "research" with 1 pod of 2 GPUs each
      And the job "second" is running in "research" with 1 pod of 2 GPUs each
      When the job "third" is submitted to "research" with 1 pod of 2 GPUs each
      Then "third" waits because the quota is used up
      And no work waits that plainly fits
      When "first" finishes
      Then "third" runs

    Scenario: A queue borrows idle devices, and their owner takes them back
      Given these queues form a cohort:
        | queue  | quota  |
        | nlp    | 4 GPUs |
        | vision | 4 GPUs |
      And the queue "vision" takes back what it has lent
      And the job "sweep" is running in "nlp" with 2 pods of 4 GPUs each
      Then "nlp" uses 8 GPUs, 4 of them borrowed
      When the job "detector" is submitted to "vision" with 1 pod of 4 GPUs each
      Then "sweep" is evicted to make room for "detector"
      And "detector" runs
      And no device is allocated twice

    Scenario: An urgent job takes the devices of a routine one
      Given a queue "research" with a quota of 8 GPUs
      And urgent work may evict less urgent work in "research"
      And the job "routine" is running in "research" with 2 pods of 4 GPUs each
      When the job "urgent" is submitted to "research" with:
        | setting        | value  |
        | each pod needs | 4 GPUs |
        | priority       | 100    |
      Then "routine" is evicted to make room for "urgent"
      And "urgent" runs
      And "routine" waits because the quota is used up

  Rule: A GPU and its network device are close to each other

    Background:
      Given these nodes:
        | node |
        | dual |
      And these devices:
        | node | has                  | attributes                      |
        | dual | 1 GPU                | pcieRoot=pci0000:00, numaNode=0 |
        | dual | 1 GPU                | pcieRoot=pci0000:80, numaNode=1 |
        | dual | 1 of example.com/nic | pcieRoot=pci0000:80, numaNode=1 |
        | dual | 1 of example.com/nic | pcieRoot=pci0000:c0, numaNode=2 |
      And a queue "research" with a quota of 2 GPUs and 2 of example.com/nic

    Scenario Outline: The only pair with one <attribute> is chosen, and the next job waits
      Given the job "first" is running in "research" with:
        | setting        | value                          |
        | each pod needs | 1 GPU and 1 of example.com/nic |
        | devices share  | <attribute>                    |
      Then each pod of "first" gets devices with the same "<attribute>"
      When the job "second" is submitted to "research" with:
        | setting        | value                          |
        | each pod needs | 1 GPU and 1 of example.com/nic |
        | devices share  | <attribute>                    |
      Then "second" waits for a device

      Examples:
        | attribute |
        | pcieRoot  |
        | numaNode  |

  Rule: A device has one holder

    @guards-against:https://github.com/kubernetes/kubernetes/pull/136566
    Scenario: Many pods start at once, and each gets a device of its own
      Given 1 block of 1 rack of 2 nodes, each with 16 GPUs
      And a queue "research" with a quota of 32 GPUs
      When the job "sweep" is submitted to "research" with 32 pods of 1 GPU each
      Then "sweep" runs
      And no device is allocated twice

  Rule: A topology-aware queue places a job only on nodes with free devices

    Background:
      Given 1 block of 2 racks of 2 nodes, each with 1 GPU
      And a topology-aware queue "training" with a quota of 4 GPUs

    @known-fault:kueue:step-2:https://github.com/kubernetes-sigs/kueue/issues/10548
    Scenario: Two pods are assigned to two GPUs
      When the job "bert" is submitted to "training" with 2 pods of 1 GPU each, required in one rack
      Then no node is overcommitted
