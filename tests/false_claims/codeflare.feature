@extra @codeflare
Feature: False claims about the CodeFlare SDK

  Background:
    Given 1 block of 1 rack of 1 node, each with 1 GPU
    And these flavors:
      | flavor | node labels |
      | h100   | model=h100  |
    And a queue "research" with a quota of 1 GPU

  Scenario: A cluster that waits is not ready
    Says: the SDK reports it as not ready; "large" waits because the quota is too small

    When the CodeFlare SDK starts the ray cluster "large" in "research" with 2 workers of 1 GPU each
    Then the CodeFlare SDK reports "large" as ready

  Scenario: A queue without the flavor is not found by it
    Says: the SDK finds no queue

    Then the CodeFlare SDK finds the queue "research" by the flavor "h100"
