"""PyHamcrest matchers over plain values, and the text of their failure messages."""
