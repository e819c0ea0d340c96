@extra @ray @codeflare
Feature: Ray clusters from the CodeFlare SDK
  Data scientists write no manifests. They name a queue in a notebook, and the CodeFlare
  SDK does the rest. Their clusters must keep the same promises as anyone's, and what the SDK
  tells them must be true.

  Background:
    Given these nodes:
      | node | has    | labels     |
      | a1   | 2 GPUs | model=a100 |
      | h1   | 2 GPUs | model=h100 |
    And these flavors:
      | flavor | node labels |
      | a100   | model=a100  |
      | h100   | model=h100  |
    And a queue "research" with these quotas:
      | flavor | quota  |
      | a100   | 2 GPUs |
    And a queue "production" with these quotas:
      | flavor | quota  |
      | h100   | 2 GPUs |

  Rule: A cluster runs wholly on the hardware of its queue

    Scenario: Clusters from a notebook keep to their own nodes
      When the CodeFlare SDK starts the ray cluster "explore" in "research" with 2 workers of 1 GPU each
      And the CodeFlare SDK starts the ray cluster "serve" in "production" with 2 workers of 1 GPU each
      Then the flavors "a100" and "h100" share no node
      And "explore" runs only on nodes labeled "model=a100"
      And "explore" is given the flavor "a100"
      And "serve" runs only on nodes labeled "model=h100"
      And "serve" is given the flavor "h100"

  Rule: The SDK can tell which queue has which hardware

    @known-fault:kueue>=0.15:step-1:https://github.com/kubernetes-sigs/kueue/pull/7449
    Scenario: The SDK finds the queue that has the hardware
      The SDK reads a field that Kueue no longer fills, so it finds no queue for any flavor.

      Then the CodeFlare SDK finds the queue "production" by the flavor "h100"

  Rule: A cluster runs only within a quota

    Scenario: A second cluster waits until the first is shut down
      When the CodeFlare SDK starts the ray cluster "first" in "research" with 2 workers of 1 GPU each
      Then the CodeFlare SDK reports "first" as ready
      When the CodeFlare SDK starts the ray cluster "second" in "research" with 1 worker of 1 GPU each
      Then "second" waits because the quota is used up
      And no pod of "second" runs outside a quota
      When the CodeFlare SDK shuts "first" down
      Then "second" runs only on nodes labeled "model=a100"

    @known-fault:codeflare-sdk:step-3:https://github.com/project-codeflare/codeflare-sdk/pull/832
    Scenario: A misspelt queue name is no way around the quota
      The SDK prints a line, and makes the cluster with no queue at all. It counts on an
      admission policy to refuse that, and Kueue installs none.

      Given there is no queue "reserch"
      When the CodeFlare SDK starts the ray cluster "explore" in "reserch" with 4 workers of 1 GPU each
      Then no pod of "explore" runs outside a quota

  Rule: A cluster is reported ready only while it can take work

    @known-fault:kuberay:step-6:https://github.com/ray-project/kuberay/issues/2188
    Scenario: A cluster that has lost its head is not ready
      The SDK reads a state that KubeRay sets once, and keeps until the cluster is suspended.

      When the CodeFlare SDK starts the ray cluster "explore" in "research" with 2 workers of 1 GPU each
      Then the CodeFlare SDK reports "explore" as ready
      When the node "a1" is cordoned
      And the head of "explore" is deleted
      Then the head of "explore" finds no node
      And the CodeFlare SDK reports "explore" as not ready
