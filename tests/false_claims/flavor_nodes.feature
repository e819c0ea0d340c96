Feature: False claims about the hardware that work may take

  Background:
    Given these nodes:
      | node | labels                |
      | a1   | model=a100, spot=true |
      | h1   | model=h100, spot=true |
    And these flavors:
      | flavor | node labels |
      | a100   | model=a100  |
      | b200   | model=b200  |
      | spot   | spot=true   |

  Scenario: Flavors that overlap
    Says: both select a1

    Then the flavors "a100" and "spot" share no node

  Scenario: A flavor with no nodes is apart from nothing
    Says: no node belongs to "b200"

    Then the flavors "a100" and "b200" share no node

  Scenario: A pod that passed no queue
    Says: no queue has admitted it, yet "stray" runs on a1

    Given the pod "stray" is running with 1 CPU on the node "a1"
    Then no pod of "stray" runs outside a quota
