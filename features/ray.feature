@extra @ray
Feature: Ray clusters on mixed hardware
  A Ray cluster is a head and groups of workers, and a team pays for it from its own quota.
  One pod on another team's GPUs is enough to take what was not paid for. So every pod
  is checked here, the head included.

  Background:
    Given these nodes:
      | node | rack | has    | labels     |
      | c1   | c    | 8 CPUs | model=cpu  |
      | a1   | a    | 2 GPUs | model=a100 |
      | a2   | a    | 2 GPUs | model=a100 |
      | h1   | h    | 2 GPUs | model=h100 |
      | h2   | h    | 2 GPUs | model=h100 |
    And these flavors:
      | flavor | node labels |
      | cpu    | model=cpu   |
      | a100   | model=a100  |
      | h100   | model=h100  |

  Rule: A cluster runs wholly on the hardware of its queue

    Background:
      Given a queue "research" with these quotas:
        | flavor | quota  |
        | a100   | 4 GPUs |
      And a queue "production" with these quotas:
        | flavor | quota  |
        | h100   | 4 GPUs |

    Scenario: Two teams' clusters keep to their own nodes
      When the ray cluster "explore" is submitted to "research" with:
        | setting        | value |
        | pods           | 2     |
        | each pod needs | 1 GPU |
      And the ray cluster "serve" is submitted to "production" with:
        | setting        | value |
        | pods           | 2     |
        | each pod needs | 1 GPU |
      Then the flavors "a100" and "h100" share no node
      And "explore" runs only on nodes labeled "model=a100"
      And "explore" is given the flavor "a100"
      And "serve" runs only on nodes labeled "model=h100"
      And "serve" is given the flavor "h100"
      When "explore" is deleted
      Then "research" holds no quota
      And "production" uses 2 GPUs

    Scenario: A cluster waits for its own quota while other GPUs are idle, and starts when another is deleted
      Given the ray cluster "first" is running in "research" with:
        | setting        | value  |
        | pods           | 2      |
        | each pod needs | 2 GPUs |
      When the ray cluster "second" is submitted to "research" with:
        | setting        | value  |
        | pods           | 2      |
        | each pod needs | 2 GPUs |
      Then "second" waits because the quota is used up
      When "first" is deleted
      Then "second" runs only on nodes labeled "model=a100"

    Scenario: A lost head waits for its own hardware, and takes no other
      Given the ray cluster "explore" is running in "research" with:
        | setting        | value |
        | pods           | 2     |
        | each pod needs | 1 GPU |
      When the node "a1" is cordoned
      And the node "a2" is cordoned
      And the head of "explore" is deleted
      Then the head of "explore" finds no node
      When the node "a2" is uncordoned
      Then the head of "explore" runs on the node "a2"

  Rule: Each role gets the hardware that it needs, and no dearer

    Background:
      Given a queue "research" with these quotas:
        | flavor | quota  |
        | cpu    | 0 GPUs |
        | a100   | 4 GPUs |
        | h100   | 4 GPUs |

    Scenario: The head takes a CPU node, and the workers take GPUs
      When the ray cluster "tune" is submitted to "research" with:
        | setting        | value  |
        | pods           | 3      |
        | each pod needs | 1 GPU  |
        | head needs     | 2 CPUs |
      Then the head of "tune" is given the flavor "cpu"
      And the head of "tune" runs only on nodes labeled "model=cpu"
      And the workers of "tune" are given the flavor "a100"
      And the workers of "tune" run only on nodes labeled "model=a100"

    Scenario: Groups of workers each run on their own model
      When the ray cluster "pipeline" is submitted to "research" with these groups:
        | group    | pods | each pod needs | node selector |
        | head     | 1    | 1 CPU          |               |
        | loading  | 2    | 2 CPUs         |               |
        | training | 2    | 2 GPUs         | model=h100    |
        | scoring  | 1    | 1 GPU          |               |
      Then the head of "pipeline" runs only on nodes labeled "model=cpu"
      And the group "loading" of "pipeline" runs only on nodes labeled "model=cpu"
      And the group "training" of "pipeline" runs only on nodes labeled "model=h100"
      And the group "scoring" of "pipeline" runs only on nodes labeled "model=a100"

    Scenario: If one group does not fit, none starts
      When the ray cluster "pipeline" is submitted to "research" with these groups:
        | group    | pods | each pod needs | node selector |
        | loading  | 2    | 2 CPUs         |               |
        | training | 3    | 2 GPUs         | model=h100    |
      Then "pipeline" waits because the quota is too small

  Rule: A worker that spans several hosts counts as all of them

    Scenario: Two workers of two hosts fill a rack
      Given a topology-aware queue "training" with a quota of 4 GPUs
      When the ray cluster "wide" is submitted to "training" with:
        | setting          | value                |
        | pods             | 2                    |
        | hosts per worker | 2                    |
        | each pod needs   | 1 GPU                |
        | placement        | required in one rack |
      Then "wide" runs on the nodes "a1" and "a2"

    Scenario: Quota for the workers is not enough without quota for their hosts
      Given a topology-aware queue "training" with a quota of 3 GPUs
      When the ray cluster "wide" is submitted to "training" with:
        | setting          | value |
        | pods             | 2     |
        | hosts per worker | 2     |
        | each pod needs   | 1 GPU |
      Then "wide" waits because the quota is too small
