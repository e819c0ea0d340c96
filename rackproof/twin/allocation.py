"""Bipartite maximum flow, to find the consumers whose total demand exceeds the supply that they can reach."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import pairwise

type Pool = frozenset[str]
"""A supply, identified by the consumers that can reach it."""
type Flows = dict[Pool, dict[str, Decimal]]


def find_unsatisfiable_sets(demands: Mapping[str, Decimal], supplies: Mapping[Pool, Decimal]) -> list[frozenset[str]]:
    """Return the consumer sets that violate Hall's condition. Empty if and only if all `demands` can be met at once."""
    pools = _list_pools(demands, supplies)
    flows, unsatisfied = _route_flows(demands, supplies)
    violations = []
    for consumer in unsatisfied:
        full_pools = [path[-1][1] for path in _search_residual_graph(consumer, pools, flows)]
        competitors = (other for pool in full_pools for other, flow in flows[pool].items() if flow)
        violations.append(frozenset([consumer, *competitors]))
    return list(dict.fromkeys(violations))


def compute_max_flow(demands: Mapping[str, Decimal], supplies: Mapping[Pool, Decimal]) -> Decimal:
    """Return the most of `demands` that can be met at once."""
    return sum((amount for flow in _route_flows(demands, supplies)[0].values() for amount in flow.values()), Decimal())


def _list_pools(demands: Mapping[str, Decimal], supplies: Mapping[Pool, Decimal]) -> dict[str, list[Pool]]:
    return {consumer: [pool for pool in supplies if consumer in pool] for consumer in demands}


def _route_flows(demands: Mapping[str, Decimal], supplies: Mapping[Pool, Decimal]) -> tuple[Flows, list[str]]:
    """Return a maximum flow, and the consumers whose demand it does not meet."""
    free_supply, pools = dict(supplies), _list_pools(demands, supplies)
    flows: Flows = {pool: defaultdict(Decimal) for pool in supplies}
    unsatisfied = []
    for consumer, demand in demands.items():
        while demand:
            paths = _search_residual_graph(consumer, pools, flows)
            path = next((path for path in paths if free_supply[path[-1][1]] > 0), None)
            if path is None:
                unsatisfied.append(consumer)
                break
            reversed_edges = [(other, pool) for (_, pool), (other, _) in pairwise(path)]
            amount = min(demand, free_supply[path[-1][1]], *(flows[pool][other] for other, pool in reversed_edges))
            for other, pool in path:
                flows[pool][other] += amount
            for other, pool in reversed_edges:
                flows[pool][other] -= amount
            free_supply[path[-1][1]] -= amount
            demand -= amount
    return flows, unsatisfied


def _search_residual_graph(
    source: str, pools: Mapping[str, list[Pool]], flows: Flows
) -> Iterator[list[tuple[str, Pool]]]:
    """Yield a shortest path to each reachable pool. Each consumer on a path draws on the previous consumer's pool."""
    frontier: deque[tuple[str, list[tuple[str, Pool]]]] = deque([(source, [])])
    visited: set[str | Pool] = {source}
    while frontier:
        consumer, prefix = frontier.popleft()
        for pool in pools[consumer]:
            if pool not in visited:
                path = [*prefix, (consumer, pool)]
                yield path
                competitors = [other for other, flow in flows[pool].items() if flow and other not in visited]
                visited.update([pool, *competitors])
                frontier.extend((other, path) for other in competitors)
