"""Maximum flows within one region of a graph, from the nodes with an excess to those with a deficit.

A tree takes one pass from its leaves. Any other region takes the push-relabel method (Goldberg and Tarjan, 1988),
each push being a step along one coordinate of the dual. Both start from whatever flow the arcs carry, and leave
`distance` at UNREACHED exactly on the nodes that can reach no deficit.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Array, Indices
from ..compiled import kernel

Numbers = NDArray[np.uint32]
"""Unsigned, which spares compiled loops the test for negative indexes."""
UNREACHED = 1 << 31


class Network(NamedTuple):
    """Each edge is two arcs with opposite flows. Those that leave node v are starts[v] to starts[v + 1]."""

    starts: Numbers
    neighbours: Numbers
    reverse: Numbers
    capacity: Array
    flow: Array


class Workspace(NamedTuple):
    excess: Array
    region: Indices
    distance: Numbers
    queue: Numbers
    arc: Numbers
    """In a tree, each node's arc to its parent."""
    labels: Indices
    """The last label given to a region."""

    @staticmethod
    def of(size: int) -> "Workspace":
        distance, queue, arc = (np.full(size + 1, UNREACHED, np.uint32) for _ in range(3))
        return Workspace(np.zeros(size), np.zeros(size, np.intp), distance, queue, arc, np.zeros(1, np.intp))


def build_network(
    size: int, tails: Indices, heads: Indices, lower: Array, upper: Array, flow: Array
) -> tuple[Network, Numbers]:
    """The network, and the arc that carries each edge's flow. That arc leaves the edge's head."""
    sources = np.concatenate([heads, tails])
    order = np.argsort(sources, kind="stable")
    places = np.empty(len(order), np.uint32)
    places[order] = np.arange(len(order))
    network = Network(
        np.concatenate([[0], np.cumsum(np.bincount(sources, minlength=size))]).astype(np.uint32),
        np.concatenate([tails, heads])[order].astype(np.uint32),
        np.roll(places, len(tails))[order],
        np.concatenate([upper, -lower])[order],
        np.concatenate([flow, -flow])[order],
    )
    return network, places[: len(tails)]


@kernel(inline="always")
def _push(capacity: Array, flow: Array, arc: int, reverse: int, most: float) -> float:
    room = capacity[arc] - flow[arc]
    flow[arc] = capacity[arc] if most >= room else flow[arc] + most
    flow[reverse] = -flow[arc]
    return min(most, room)


@kernel()
def _search(network: Network, space: Workspace, nodes: Numbers, noise: float) -> int:
    """Distances to a deficit along unsaturated arcs. Returns how many nodes have one; `queue` lists them by it."""
    starts, neighbours, reverse, capacity, flow = network
    excess, region, distance, queue, _, _ = space
    label, filled, visited = region[nodes[0]], 0, 0
    for node in nodes:
        short = excess[node] < -noise
        distance[node], queue[filled] = 0 if short else UNREACHED, node
        filled += short
    while visited < filled:
        node = queue[visited]
        visited += 1
        for arc in range(starts[node], starts[node + 1]):
            other = neighbours[arc]
            if distance[other] == UNREACHED and region[other] == label and -flow[arc] < capacity[reverse[arc]]:
                distance[other], queue[filled] = distance[node] + 1, other
                filled += 1
    return filled


@kernel()
def route_on_tree(network: Network, space: Workspace, nodes: Numbers, noise: float) -> int:
    """Each node hands its parent as much of its excess or deficit as their edge allows. Returns the work done."""
    _, neighbours, reverse, capacity, flow = network
    excess = space.excess
    for place in range(len(nodes) - 1, 0, -1):
        node = nodes[place]
        arc = space.arc[node]
        wanted = flow[arc] + excess[node]
        allowed = min(max(wanted, -capacity[reverse[arc]]), capacity[arc])
        excess[neighbours[arc]] += allowed - flow[arc]
        excess[node], flow[arc], flow[reverse[arc]] = wanted - allowed, allowed, -allowed
    _search(network, space, nodes, noise)
    return 4 * len(nodes)


@kernel()
def route(network: Network, space: Workspace, nodes: Numbers, noise: float, budget: int) -> int:
    """Returns the work done. The flow is maximal unless that reaches the budget."""
    starts, neighbours, reverse, capacity, flow = network
    excess, region, distance, queue, ring, _ = space
    label, size, work = region[nodes[0]], len(nodes), 0
    while work < budget:
        # The farthest excess moves first, and gathers the others on its way. Regions other than trees leave their
        # nodes' entries of `arc` unused, so those hold the ring of waiting nodes.
        head = tail = waiting = 0
        for place in range(_search(network, space, nodes, noise) - 1, -1, -1):
            if excess[queue[place]] > noise:
                ring[nodes[tail]] = queue[place]
                tail, waiting = tail + 1, waiting + 1
        work += size
        if not waiting:
            break
        relabels = 0
        while waiting and 2 * relabels < size:
            node = ring[nodes[head]]
            head, waiting, work = head + 1 if head + 1 < size else 0, waiting - 1, work + 1
            nearest = UNREACHED
            for arc in range(starts[node], starts[node + 1]):
                other = neighbours[arc]
                if flow[arc] >= capacity[arc] or region[other] != label:
                    continue
                if distance[other] >= distance[node]:
                    nearest = min(nearest, distance[other])
                    continue
                pushed, idle = _push(capacity, flow, arc, reverse[arc], excess[node]), excess[other] <= noise
                excess[node] -= pushed
                excess[other] += pushed
                if idle and excess[other] > noise:
                    tail = tail if tail < size else 0
                    ring[nodes[tail]] = other
                    tail, waiting = tail + 1, waiting + 1
                if excess[node] <= noise:
                    break
            if excess[node] > noise:
                distance[node], relabels = nearest + 1 if nearest < size else UNREACHED, relabels + 1
                if nearest < size:
                    tail = tail if tail < size else 0
                    ring[nodes[tail]] = node
                    tail, waiting = tail + 1, waiting + 1
    return work
