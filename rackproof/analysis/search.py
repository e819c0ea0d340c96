"""Search for the boundary of a monotonic predicate that is expensive to evaluate."""

from collections.abc import Callable


def find_maximum(predicate: Callable[[int], bool], limit: int, *hints: int) -> int:
    """Return the largest value in 0..`limit` for which `predicate` holds. It is assumed to hold for 0.

    `predicate` is evaluated for the result and for the next value, unless they are 0 or above `limit`. With a correct
    first hint, it is evaluated for no other.
    """
    highest_true, lowest_false = 0, limit + 1

    def evaluate(value: int) -> None:
        nonlocal highest_true, lowest_false
        if highest_true < value < lowest_false:
            if predicate(value):
                highest_true = value
            else:
                lowest_false = value

    for hint in hints:
        evaluate(min(hint, limit) + 1)
        evaluate(min(hint, limit))
    while lowest_false - highest_true > 1:
        evaluate((highest_true + lowest_false) // 2)
    return highest_true
