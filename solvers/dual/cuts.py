"""Solves the field of `field.py` exactly, by splitting it along minimum cuts (Hochbaum, 2001).

A connected region takes the one value that is best for it as a whole, which leaves each node an excess of flow. If
the region's edges can carry every excess away, the flow proves the region flat. Otherwise the saturated edges part
the nodes above that value from those below it, and each side is solved alone, starting from the flow it has.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import EPS, Array, Indices
from ..compiled import kernel
from ..control import Control
from .flows import UNREACHED, Network, Numbers, Workspace, build_network, route, route_on_tree

ROUND_WORK = 10_000_000
"""The nodes visited before the compiled loop returns, so that it can be interrupted."""


class Losses(NamedTuple):
    """Node v has the loss curvature x² / 2 + slope x - counts log x."""

    curvature: Array
    slope: Array
    counts: Array


class Edges(NamedTuple):
    tails: Indices
    heads: Indices
    lower: Array
    upper: Array


class _Regions(NamedTuple):
    """Each region is a run of `nodes`, in breadth-first order. These arrays hold its data at the run's first place."""

    nodes: Numbers
    stop: Indices
    low: Array
    high: Array
    is_tree: Indices
    pending: Indices


def split_by_cuts(
    losses: Losses, edges: Edges, flow: Array, floor: float, control: Control
) -> tuple[Array, Array, int, bool]:
    """The values, the flow, the number of regions examined, and whether all were before time ran out."""
    size = len(losses.slope)
    network, forward = build_network(size, edges.tails, edges.heads, edges.lower, edges.upper, flow)
    space = Workspace.of(size)
    nodes = np.arange(size, dtype=np.uint32)
    stop, is_tree, pending = (np.empty(size, np.intp) for _ in range(3))
    regions = _Regions(nodes, stop, np.empty(size), np.empty(size), is_tree, pending)
    x, examined = np.zeros(size), 0
    waiting = _divide(network, space, regions, 0, size, floor, floor, np.inf, 0)
    while waiting and not (examined and control.expired):
        waiting, count = _settle(losses, network, space, regions, waiting, floor, x, max(ROUND_WORK, 8 * size))
        examined += count
    return x, network.flow[forward], examined, not waiting


@kernel()
def _settle(
    losses: Losses,
    network: Network,
    space: Workspace,
    regions: _Regions,
    waiting: int,
    floor: float,
    x: Array,
    budget: int,
) -> tuple[int, int]:
    examined, excess, distance = 0, space.excess, space.distance
    while waiting and budget > 0:
        first = regions.pending[waiting - 1]
        last, low, high = regions.stop[first], regions.low[first], regions.high[first]
        nodes = regions.nodes[first:last]
        value, noise = _level(losses, network, nodes, low, high, floor, excess)
        for node in nodes:
            x[node] = value
        if regions.is_tree[first]:
            budget -= route_on_tree(network, space, nodes, noise)
        else:
            budget -= route(network, space, nodes, noise, budget)
            if budget <= 0:
                break
        waiting, examined, above, stuck = waiting - 1, examined + 1, 0, False
        for node in nodes:
            above += distance[node] == UNREACHED
            stuck |= excess[node] > noise
        if stuck and 0 < above < len(nodes):
            waiting = _divide(network, space, regions, first, last, low, value, high, waiting)
    return waiting, examined


@kernel()
def _level(
    losses: Losses, network: Network, nodes: Numbers, low: float, high: float, floor: float, excess: Array
) -> tuple[float, float]:
    """The region's best common value and the rounding error of an excess. Fills in the excesses at that value."""
    curvatures, slopes, counts = losses
    starts, flow = network.starts, network.flow
    curvature = slope = count = magnitude = lost = 0.0
    for node in nodes:
        own = slopes[node]
        magnitude += abs(own)
        for arc in range(starts[node], starts[node + 1]):
            own += flow[arc]
            magnitude += abs(flow[arc])
        excess[node] = -own
        # Kahan's summation, since a large region would otherwise miss its value by many roundings.
        total = slope + (own - lost)
        slope, lost = total, (total - slope) - (own - lost)
        curvature, count = curvature + curvatures[node], count + counts[node]
    if count > 0:
        root = np.sqrt(slope * slope + 4 * curvature * count)
        value = 2 * count / (slope + root) if slope > 0 else (root - slope) / (2 * curvature)
    elif curvature > 0:
        value = -slope / curvature
    else:
        value = low if low > -np.inf else min(high, 0.0)
    if not np.isfinite(value):
        value = max(low, 1.0)
    bend = curvature + (count / value**2 if count > 0 else 0.0)
    # Rounding can cut a flat run in two. Both parts then take the very value at which it was cut.
    blur = 4 * EPS * magnitude / bend if bend > 0 else 0.0
    value = low if value <= low + blur and not (count > 0 and low == 0) else high if value >= high - blur else value
    total = 0.0
    for node in nodes:
        excess[node] -= curvatures[node] * value - (counts[node] / value if counts[node] > 0 else 0.0)
        total += excess[node]
    if bend > 0 and value > floor:
        # The excesses sum to a rounding error, which must not pile up on one node.
        for node in nodes:
            excess[node] -= total / bend * (curvatures[node] + (counts[node] / value**2 if counts[node] > 0 else 0.0))
    return value, 4 * EPS * magnitude / len(nodes)


@kernel()
def _divide(
    network: Network,
    space: Workspace,
    regions: _Regions,
    first: int,
    last: int,
    low: float,
    value: float,
    high: float,
    waiting: int,
) -> int:
    """Queue the connected parts of both sides of the cut, which `distance` marks. Returns the queue's length."""
    starts, neighbours = network.starts, network.neighbours
    region, distance, old, parent_arc, nodes = space.region, space.distance, space.queue, space.arc, regions.nodes
    whole = region[nodes[first]]
    for place in range(first, last):
        old[place] = nodes[place]
    filled = first
    for place in range(first, last):
        seed = old[place]
        if region[seed] != whole:
            continue
        space.labels[0] += 1
        label, begin, visited, arcs, above = space.labels[0], filled, filled, 0, distance[seed] == UNREACHED
        nodes[filled], region[seed] = seed, label
        filled += 1
        while visited < filled:
            node = nodes[visited]
            visited += 1
            for arc in range(starts[node], starts[node + 1]):
                other = neighbours[arc]
                if region[other] == whole and (distance[other] == UNREACHED) == above:
                    nodes[filled], region[other], parent_arc[other] = other, label, network.reverse[arc]
                    filled += 1
                arcs += region[other] == label
        regions.stop[begin], regions.is_tree[begin] = filled, arcs == 2 * (filled - begin - 1)
        regions.low[begin], regions.high[begin] = (value, high) if above else (low, value)
        regions.pending[waiting] = begin
        waiting += 1
    return waiting
