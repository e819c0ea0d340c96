@extra @karpenter
Feature: False claims about Karpenter

  Rule: A drain that nothing holds

    Background:
      Given a node pool "general"
      And these workloads share one node from "general":
        | workload | kind       | takes to stop | tolerates retirement |
        | web      | deployment | 1s            |                      |
        | report   | pod        |               |                      |
        | logs     | daemon set | 1s            |                      |
        | watchdog | daemon set |               | yes                  |

    Scenario: A wrong order of stopping
      Says: "web" was asked to stop at
      Says: while "logs" was still running (it has not been asked to stop)
      Says: pod of asked to stop stopped

      When that node is retired
      Then they stop in this order, each group gone before the next is touched:
        | workloads |
        | logs      |
        | web       |

    Scenario: An order that ends with a workload that never stops
      Says: "watchdog" was never asked to stop

      When that node is retired
      Then they stop in this order, each group gone before the next is touched:
        | workloads |
        | web       |
        | watchdog  |

    Scenario: Where a workload ran before the drain does not count
      Says: Expected: all its pods running, on exactly general-1

      When that node is retired
      Then "web" runs on the node "general-1"

    Scenario: A node that nobody retires is not gone
      Says: the node "general-1" is still there, and is not being retired

      Then that node is gone

    Scenario: Retiring one node does not remove another
      Says: the node "general-1" is still there

      Given these workloads share one node from "general":
        | workload |
        | search   |
      When that node is retired
      Then the node of "web" is gone

    Scenario: A workload whose turn comes later is not left alone
      Says: "logs" was asked to stop at

      When that node is retired
      Then "logs" is left alone

    Scenario: A pod that the drain ignores does not hold it up
      Says: the node "general-1" went at

      When that node is retired
      Then "watchdog" holds up the drain

    Scenario: A lone pod does not come back
      Says: "report" has 0 of its 1 pod running

      When that node is retired
      Then "report" runs again on a new node

    Scenario: With no budget, a workload loses all its pods at once
      Says: at one time "web" had 0 pods running

      When that node is retired
      Then "web" never has fewer than 1 pod running

  Rule: A drain that is held

    Background:
      Given a node pool "general"
      And these workloads share one node from "general":
        | workload | kind       |
        | database | deployment |
        | logs     | daemon set |
      And a disruption budget "always on" keeps 1 pod of "database" running
      When that node is retired

    Scenario: A workload that only waits for its turn does not hold up the drain
      Says: the node "general-1" is still there, waiting for "database"

      Then "logs" holds up the drain

    Scenario: A hold does not outlast its budget, though Karpenter is slow to try again
      Says: "database" was asked to stop at

      Then "database" holds up the drain
      When the disruption budget "always on" is removed
      Then "database" holds up the drain

    Scenario: A daemon that tolerates the retirement does land on the node
      Says: a pod of "watchdog" was bound to "general-1"

      When these workloads are deployed to "general":
        | workload | kind       | tolerates retirement |
        | watchdog | daemon set | yes                  |
      Then nothing new lands on that node

  Rule: A drain with a deadline

    Scenario: An unprotected workload is not spared
      Says: Expected: "web" asked to stop only 1s before the deadline at 3600s
      Says: "web" was asked to stop at

      Given a node pool "patched" with:
        | setting        | value |
        | drain deadline | 1h    |
      And these workloads share one node from "patched":
        | workload |
        | web      |
      When that node is retired
      Then "web" is spared until the deadline

    Scenario: A deadline removes no node that is not retired
      Says: the node "patched-1" is still there, and is not being retired

      Given a node pool "patched" with:
        | setting        | value |
        | drain deadline | 1s    |
      And these workloads share one node from "patched":
        | workload |
        | web      |
      Then that node is gone by its deadline

  Rule: Provisioning

    Background:
      Given a node pool "roomy" with:
        | setting | value   |
        | limit   | 64 CPUs |
      When these workloads are deployed to "roomy":
        | workload | each pod needs |
        | web      | 3 CPUs         |

    Scenario: Not the dearer kind of machine
      Says: "web" runs on spot machines

      Then "web" runs only on on-demand machines

    Scenario: Not a larger machine than is needed
      Says: "web" runs on machines with 4 CPUs and 8Gi of memory

      Then "web" runs only on machines with 8 CPUs and 16Gi of memory

    Scenario: A pool with room refuses nothing
      Says: "web" runs on

      Then "web" gets no node because "roomy" is at its limit
