@resize
Feature: Resizing a running pod
  A pod can grow or shrink without a restart. Its scheduler must follow, or it will promise the same CPU twice. The way
  to resize changed in Kubernetes 1.27, 1.32, 1.33 and 1.36, so these promises are worth proving on every version.

  Background:
    Given these nodes:
      | node | has                   |
      | n1   | 4 CPUs, 8Gi of memory |

  Rule: A pod takes its new size without a restart, unless it asks for one

    @guards-against:https://github.com/kubernetes/kubernetes/issues/131833
    Scenario Outline: CPU and memory grow and shrink
      Given the pod "db" is running with 1 CPU and 1Gi of memory, scheduled by <scheduler>
      When "db" is resized to 2 CPUs
      Then "db" has 2 CPUs and 1Gi of memory and was not restarted
      When "db" is resized to 4Gi of memory
      Then "db" has 2 CPUs and 4Gi of memory and was not restarted
      When "db" is resized to 500m CPU and 512Mi of memory
      Then "db" has 500m CPU and 512Mi of memory and was not restarted

      Examples: kube-scheduler
        | scheduler      |
        | kube-scheduler |

      @extra @yunikorn
      Examples: YuniKorn
        | scheduler |
        | YuniKorn  |

    Scenario Outline: A pod restarts only for the resource that it names
      Given the pod "jvm" is running with:
        | setting            | value                   |
        | needs              | 1 CPU and 2Gi of memory |
        | capped             | yes                     |
        | restarts to resize | memory                  |
        | scheduled by       | <scheduler>             |
      When "jvm" is resized to 2 CPUs
      Then "jvm" has 2 CPUs and was not restarted
      When "jvm" is resized to 1Gi of memory
      Then "jvm" has 1Gi of memory and was restarted once

      Examples: kube-scheduler
        | scheduler      |
        | kube-scheduler |

      @extra @yunikorn
      Examples: YuniKorn
        | scheduler |
        | YuniKorn  |

    @needs:kubernetes!=1.33
    Scenario: A cap on memory is lowered with no restart
      Kubernetes 1.33 alone refuses this, unless the pod restarts for it.

      Given the pod "db" is running with:
        | setting | value                   |
        | needs   | 1 CPU and 2Gi of memory |
        | capped  | yes                     |
      When "db" is resized to 1Gi of memory
      Then "db" has 1Gi of memory and was not restarted

  Rule: A pod keeps its size for as long as the new one cannot be had

    Scenario Outline: Growth waits for a neighbor to leave
      Given the pod "db" is running with 1 CPU, scheduled by <scheduler>
      And the pod "cache" is running with 2 CPUs, scheduled by <scheduler>
      When "db" is resized to 3 CPUs
      Then the resize of "db" is deferred
      And "db" has 1 CPU and was not restarted
      When "cache" is deleted
      Then "db" has 3 CPUs and was not restarted

      Examples: kube-scheduler
        | scheduler      |
        | kube-scheduler |

      @extra @yunikorn
      Examples: YuniKorn
        | scheduler |
        | YuniKorn  |

    Scenario Outline: Growth beyond the node is infeasible
      Given the pod "db" is running with 1 CPU, scheduled by <scheduler>
      When "db" is resized to 5 CPUs
      Then the resize of "db" is infeasible
      And "db" has 1 CPU and was not restarted

      Examples: kube-scheduler
        | scheduler      |
        | kube-scheduler |

      @extra @yunikorn
      Examples: YuniKorn
        | scheduler |
        | YuniKorn  |

    Scenario Outline: A resize cannot change the pod's quality of service
      A pod that is capped in both CPU and memory is Guaranteed. One that is capped in CPU alone is only Burstable.

      Given the pod "db" is running with:
        | setting      | value       |
        | needs        | 1 CPU       |
        | capped       | yes         |
        | scheduled by | <scheduler> |
      When "db" is resized to 2 CPUs and 1Gi of memory
      Then the resize of "db" is refused because it would change the pod's quality of service
      And "db" has 1 CPU and was not restarted

      Examples: kube-scheduler
        | scheduler      |
        | kube-scheduler |

      @extra @yunikorn
      Examples: YuniKorn
        | scheduler |
        | YuniKorn  |

  Rule: The scheduler never promises the same CPU twice

    Scenario Outline: Growth keeps a new pod out
      Given the pod "db" is running with 1 CPU, scheduled by <scheduler>
      When "db" is resized to 3 CPUs
      And the pod "cache" is submitted with 1 CPU, scheduled by <scheduler>
      Then "cache" runs
      When the pod "web" is submitted with 1 CPU, scheduled by <scheduler>
      Then "web" waits for room

      Examples: kube-scheduler
        | scheduler      |
        | kube-scheduler |

      @extra @yunikorn
      Examples: YuniKorn
        | scheduler |
        | YuniKorn  |

    @lab-only
    Scenario Outline: Growth keeps a new pod out even before the node has applied it
      Given the pod "db" is running with 1 CPU, scheduled by <scheduler>
      And the node "n1" holds back resizes
      When "db" is resized to 3 CPUs
      And the pod "web" is submitted with 2 CPUs, scheduled by <scheduler>
      Then "web" waits for room
      And "db" has 1 CPU and was not restarted

      Examples: kube-scheduler
        | scheduler      |
        | kube-scheduler |

      @extra @yunikorn
      Examples: YuniKorn
        | scheduler |
        | YuniKorn  |

    @lab-only
    Scenario Outline: A shrink lets a waiting pod in, but only once the node has applied it
      Given the pod "db" is running with 3 CPUs, scheduled by <scheduler>
      And the node "n1" holds back resizes
      When the pod "web" is submitted with 2 CPUs, scheduled by <scheduler>
      Then "web" waits for room
      When "db" is resized to 1 CPU
      Then "web" waits for room
      When the node "n1" catches up with its resizes
      Then "web" runs

      Examples: kube-scheduler
        | scheduler      |
        | kube-scheduler |

      @extra @yunikorn
      Examples: YuniKorn
        | scheduler |
        | YuniKorn  |

  Rule: A size that can never be had keeps no one out

    Scenario: kube-scheduler gives the room to a new pod
      Given the pod "db" is running with 1 CPU
      When "db" is resized to 5 CPUs
      And the pod "web" is submitted with 3 CPUs
      Then "web" runs

    @extra @yunikorn
    @known-fault:kubernetes<1.33:step-4:https://github.com/kubernetes/component-helpers/blob/v0.34.2/resource/helpers.go
    Scenario: YuniKorn gives the room to a new pod
      YuniKorn checks a node with code from a later Kubernetes, which knows only the form of "infeasible" that came in 1.33.

      Given the pod "db" is running with 1 CPU, scheduled by YuniKorn
      When "db" is resized to 5 CPUs
      And the pod "web" is submitted with 3 CPUs, scheduled by YuniKorn
      Then YuniKorn finds room for "web"

  @extra @yunikorn
  Rule: YuniKorn's figures for the pod, its queue and its node follow each resize

    Background:
      Given a YuniKorn queue "team" with a limit of 8 CPUs
      And the pod "db" is running with 2 CPUs and 2Gi of memory, scheduled by YuniKorn in "team"

    Scenario: The figures follow growth and a shrink
      When "db" is resized to 3 CPUs and 4Gi of memory
      Then YuniKorn counts 3 CPUs and 4Gi of memory for "db"
      And YuniKorn counts 3 CPUs and 4Gi of memory in the queue "team"
      And YuniKorn counts 3 CPUs and 4Gi of memory on the node "n1"
      When "db" is resized to 500m CPU and 1Gi of memory
      Then YuniKorn counts 500m CPU and 1Gi of memory for "db"
      And YuniKorn counts 500m CPU and 1Gi of memory in the queue "team"
      And YuniKorn counts 500m CPU and 1Gi of memory on the node "n1"

    Scenario: A shrink counts only once the node has applied it
      Given the node "n1" holds back resizes
      When "db" is resized to 1 CPU
      Then YuniKorn counts 2 CPUs for "db"
      And YuniKorn counts 2 CPUs in the queue "team"
      And YuniKorn counts 2 CPUs on the node "n1"
      When the node "n1" catches up with its resizes
      Then YuniKorn counts 1 CPU for "db"
      And YuniKorn counts 1 CPU in the queue "team"
      And YuniKorn counts 1 CPU on the node "n1"

    Scenario: Deferred growth counts at once, so that no newcomer takes the room
      Given the pod "cache" is running with 2 CPUs, scheduled by YuniKorn in "team"
      When "db" is resized to 3 CPUs
      Then the resize of "db" is deferred
      And YuniKorn counts 3 CPUs for "db"
      And YuniKorn counts 5 CPUs in the queue "team"
      And YuniKorn counts 5 CPUs on the node "n1"
      When "cache" is deleted
      Then YuniKorn counts 3 CPUs in the queue "team"
      And YuniKorn counts 3 CPUs on the node "n1"

    Scenario: Infeasible growth does not count
      When "db" is resized to 5 CPUs
      Then the resize of "db" is infeasible
      And YuniKorn counts 2 CPUs for "db"
      And YuniKorn counts 2 CPUs in the queue "team"
      And YuniKorn counts 2 CPUs on the node "n1"

    Scenario: The growth of another scheduler's pod counts on the node, and in no queue
      Given the pod "cache" is running with 1 CPU, scheduled by kube-scheduler
      When "cache" is resized to 2 CPUs
      Then YuniKorn counts 4 CPUs on the node "n1"
      And YuniKorn counts 2 CPUs in the queue "team"
