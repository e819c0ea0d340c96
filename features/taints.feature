Feature: Machines that are set apart
  Spot machines can vanish, and the control plane must not be crowded, so such nodes
  carry a taint. Only work that tolerates the taint may use them, whether the job says
  so itself or its flavor says so on its behalf.

  Rule: A tainted flavor is only for work that accepts it

    Background:
      Given these nodes:
        | node       | has    | labels        | taints               |
        | spot-1     | 4 GPUs | pool=spot     | spot=true:NoSchedule |
        | reserved-1 | 4 GPUs | pool=reserved |                      |
      And these flavors:
        | flavor   | node labels   | taints               |
        | spot     | pool=spot     | spot=true:NoSchedule |
        | reserved | pool=reserved |                      |
      And a queue "research" with these quotas:
        | flavor   | quota  |
        | spot     | 4 GPUs |
        | reserved | 4 GPUs |

    Scenario: A job that tolerates spot machines gets them
      When the job "sweep" is submitted to "research" with:
        | setting        | value                |
        | each pod needs | 1 GPU                |
        | tolerations    | spot=true:NoSchedule |
      Then "sweep" runs on the node "spot-1"

    Scenario: Any other job passes them by, even when the rest is full
      When the job "bert" is submitted to "research" with 4 pods of 1 GPU each
      Then "bert" runs on the node "reserved-1"
      When the job "gpt" is submitted to "research" with 1 pod of 1 GPU each
      Then "gpt" waits because the quota is used up

  Rule: A flavor may tolerate a taint on behalf of its work

    Background:
      Given these nodes:
        | node    | labels      | taints                                           |
        | control | role=system | node-role.kubernetes.io/control-plane:NoSchedule |
        | worker  | role=worker |                                                  |

    Scenario: The control-plane node is reached through its flavor's toleration
      Given these flavors:
        | flavor | node labels | tolerations                                      |
        | system | role=system | node-role.kubernetes.io/control-plane:NoSchedule |
      And a queue "operations" with these quotas:
        | flavor | quota  |
        | system | 2 CPUs |
      When the job "backup" is submitted to "operations" with 1 pod of 1 CPU each
      Then "backup" runs on the node "control"

    Scenario: Without that toleration the node offers no room
      Given these flavors:
        | flavor | node labels | topology-aware |
        | system | role=system | yes            |
      And a queue "operations" with these quotas:
        | flavor | quota  |
        | system | 2 CPUs |
      When the job "backup" is submitted to "operations" with 1 pod of 1 CPU each
      Then "backup" waits because there is no room for it

    Scenario: Ordinary work keeps off the tainted node, though it would spread there
      Given a queue "everyone" with a quota of 16 CPUs
      When the job "etl" is submitted to "everyone" with 4 pods of 2 CPUs each
      Then "etl" runs on the node "worker"

  Rule: A flavor's taint holds work back only while nothing tolerates it

    Background:
      Given these nodes:
        | node | has   |
        | a1   | 1 GPU |

    @guards-against:https://github.com/kubernetes-sigs/kueue/issues/3721
    Scenario: The flavor tolerates its own taint
      Given these flavors:
        | flavor | taints                | tolerations           |
        | trial  | trial=true:NoSchedule | trial=true:NoSchedule |
      And a queue "research" with these quotas:
        | flavor | quota |
        | trial  | 1 GPU |
      When the job "bert" is submitted to "research" with 1 pod of 1 GPU each
      Then "bert" runs

    @guards-against:https://github.com/kubernetes-sigs/kueue/issues/3721
    Scenario: Nothing tolerates the flavor's taint, so the job waits
      Given these flavors:
        | flavor | taints                |
        | trial  | trial=true:NoSchedule |
      And a queue "research" with these quotas:
        | flavor | quota |
        | trial  | 1 GPU |
      When the job "bert" is submitted to "research" with 1 pod of 1 GPU each
      Then "bert" waits because no flavor suits it

    @alone
    @known-fault:kueue<0.18.5:step-6:https://github.com/kubernetes-sigs/kueue/issues/13670
    @known-fault:kueue==0.19.0:step-6:https://github.com/kubernetes-sigs/kueue/issues/13670
    Scenario: The taint is lifted, and the waiting job starts
      It runs alone, since a change to another scenario's nodes would make Kueue look again.

      Given these flavors:
        | flavor | taints                |
        | trial  | trial=true:NoSchedule |
      And a queue "research" with these quotas:
        | flavor | quota |
        | trial  | 1 GPU |
      When the job "bert" is submitted to "research" with 1 pod of 1 GPU each
      Then "bert" waits because no flavor suits it
      When the taint "trial=true:NoSchedule" is lifted from the flavor "trial"
      Then "bert" runs
