@extra @kinds
Feature: Every kind of work keeps the same promises
  One team trains with PyTorch, another with MPI or Ray, and a third serves models. Each
  framework has its own operator, and all of them draw on the same quota. So a promise
  that holds for a plain job is proved here again for every kind.

  Rule: Work starts only within its quota, and on the hardware that the quota pays for

    Background:
      Given these nodes:
        | node | has    | labels     |
        | a1   | 2 GPUs | model=a100 |
        | h1   | 1 GPU  | model=h100 |
        | h2   | 1 GPU  | model=h100 |
      And these flavors:
        | flavor | node labels |
        | h100   | model=h100  |
      And a queue "research" with these quotas:
        | flavor | quota  |
        | h100   | 2 GPUs |

    Scenario Outline: The <kind> waits for quota, runs on its flavor, and gives the quota back
      Given the job "earlier" is running in "research" with 2 pods of 1 GPU each
      When the <kind> "bert" is submitted to "research" with:
        | setting        | value |
        | pods           | 2     |
        | each pod needs | 1 GPU |
      Then "bert" waits because the quota is used up
      When "earlier" is deleted
      Then "bert" runs only on nodes labeled "model=h100"
      And "bert" is given the flavor "h100"
      When "bert" is deleted
      Then "research" holds no quota

      Examples:
        | kind              |
        | job set           |
        | train job         |
        | app wrapper       |
        | mpi job           |
        | pytorch job       |
        | leader worker set |
        | ray cluster       |
        | ray job           |
        | deployment        |
        | tensorflow job    |
        | xgboost job       |
        | paddle job        |
        | jax job           |

      @needs:kueue<0.21 @needs:kuberay<1.7
      Examples: Where Kueue and KubeRay suspend it through the same field
        | kind        |
        | ray service |

  Rule: Work gets the closeness that it requires, or waits

    Background:
      Given these nodes:
        | node | rack  | has   |
        | s1   | small | 1 GPU |
        | l1   | wide  | 1 GPU |
        | l2   | wide  | 1 GPU |
      And a topology-aware queue "training" with a quota of 8 GPUs

    Scenario Outline: The <kind> gets a whole rack, or nothing
      When the <kind> "large" is submitted to "training" with:
        | setting        | value                |
        | pods           | 3                    |
        | each pod needs | 1 GPU                |
        | placement      | required in one rack |
      Then "large" waits because there is no room for it
      When the <kind> "small" is submitted to "training" with:
        | setting        | value                |
        | pods           | 2                    |
        | each pod needs | 1 GPU                |
        | placement      | required in one rack |
      Then "small" runs on the nodes "l1" and "l2"

      Examples:
        | kind              |
        | job set           |
        | train job         |
        | app wrapper       |
        | mpi job           |
        | pytorch job       |
        | leader worker set |
        | ray cluster       |
        | ray job           |
        | tensorflow job    |
        | jax job           |

      @needs:kueue<0.21 @needs:kuberay<1.7
      Examples: Where Kueue and KubeRay suspend it through the same field
        | kind        |
        | ray service |

  Rule: Work gives way to what is more urgent, and hands its quota on when it is done

    Background:
      Given 1 block of 1 rack of 2 nodes, each with 1 GPU
      And a queue "research" with a quota of 2 GPUs

    Scenario Outline: The <kind> is evicted for an urgent job, and comes back after it
      Given urgent work may evict less urgent work in "research"
      And the <kind> "routine" is running in "research" with:
        | setting        | value |
        | pods           | 2     |
        | each pod needs | 1 GPU |
      When the job "urgent" is submitted to "research" with:
        | setting        | value |
        | pods           | 2     |
        | each pod needs | 1 GPU |
        | priority       | 100   |
      Then "routine" is evicted
      And "urgent" runs
      And "routine" waits because the quota is used up
      When "urgent" finishes
      Then "routine" runs

      Examples:
        | kind              |
        | job set           |
        | train job         |
        | app wrapper       |
        | mpi job           |
        | pytorch job       |
        | leader worker set |
        | ray cluster       |
        | ray job           |
        | deployment        |
        | xgboost job       |

      @needs:kueue<0.21 @needs:kuberay<1.7
      Examples: Where Kueue and KubeRay suspend it through the same field
        | kind        |
        | ray service |

    Scenario Outline: The <kind> finishes, and the next job starts
      Given the <kind> "first" is running in "research" with:
        | setting        | value |
        | pods           | 2     |
        | each pod needs | 1 GPU |
      When the job "second" is submitted to "research" with 2 pods of 1 GPU each
      Then "second" waits because the quota is used up
      When "first" finishes
      Then "first" has finished
      And "second" runs

      Examples:
        | kind           |
        | job set        |
        | train job      |
        | app wrapper    |
        | mpi job        |
        | pytorch job    |
        | tensorflow job |
        | xgboost job    |
        | paddle job     |
        | jax job        |

  Rule: The roles of one job may run on different hardware

    Background:
      Given these nodes:
        | node | has    | labels     |
        | c1   | 8 CPUs | model=cpu  |
        | a1   | 4 GPUs | model=a100 |
      And these flavors:
        | flavor | node labels |
        | cpu    | model=cpu   |
        | a100   | model=a100  |
      And a queue "research" with these quotas:
        | flavor | quota  |
        | cpu    | 0 GPUs |
        | a100   | 4 GPUs |

    Scenario Outline: The <role> of the <kind> takes a CPU node, and its workers take GPUs
      When the <kind> "tune" is submitted to "research" with:
        | setting        | value  |
        | pods           | 3      |
        | each pod needs | 1 GPU  |
        | <role> needs   | 2 CPUs |
      Then the <role> of "tune" is given the flavor "cpu"
      And the <role> of "tune" runs only on nodes labeled "model=cpu"
      And the workers of "tune" are given the flavor "a100"
      And the workers of "tune" run only on nodes labeled "model=a100"

      Examples:
        | kind              | role     |
        | mpi job           | launcher |
        | pytorch job       | master   |
        | leader worker set | leader   |
        | ray job           | head     |
