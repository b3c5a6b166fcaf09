"""One pass each over the complementary pairs of a term whose multiplier z is confined to a box.

Each finite end of the box is a side, with sign +1 for the upper end. `room` is the distance from z to that end and
`push` the multiplier of that end, so that u - softness z = Σ sign push and room push = floor + μ on the central path.
"""

from ..arrays import Array
from ..compiled import kernel

FAST = {"reassoc", "contract", "arcp", "nsz", "nnan", "ninf"}


@kernel(fastmath=FAST)
def linearise(
    u: Array,
    z: Array,
    softness: Array,
    floor: Array,
    signs: Array,
    room: Array,
    push: Array,
    weights: Array,
    force: Array,
) -> tuple[float, float]:
    """Fill in dz = weights du + force for μ = 0. Returns Σ |room push - floor| and Σ |z u| + floor."""
    gap = size = 0.0
    for i in range(len(u)):
        weights[i], force[i] = softness[i], u[i] - softness[i] * z[i]
        size += abs(z[i] * u[i]) + floor[i]
    for side in range(len(signs)):
        sign, rooms, pushes = signs[side], room[side], push[side]
        for i in range(len(u)):
            inverse = 1 / rooms[i]
            weights[i] += pushes[i] * inverse
            force[i] -= sign * floor[i] * inverse
            gap += abs(rooms[i] * pushes[i] - floor[i])
    for i in range(len(u)):
        weights[i] = 1 / weights[i]
        force[i] *= weights[i]
    return gap, size


@kernel(fastmath=FAST)
def follow(
    dz: Array, floor: Array, signs: Array, room: Array, push: Array, aim: Array, dpush: Array
) -> tuple[float, float]:
    """Fill in the change of each push. Returns the greatest relative falls of a push and of a room."""
    push_fall = room_fall = 0.0
    for side in range(len(signs)):
        sign, rooms, pushes, aims, changes = signs[side], room[side], push[side], aim[side], dpush[side]
        for i in range(len(dz)):
            inverse = 1 / rooms[i]
            shrinkage = sign * dz[i] * inverse
            changes[i] = (floor[i] + aims[i]) * inverse + pushes[i] * (shrinkage - 1)
            if -changes[i] > push_fall * pushes[i]:
                push_fall = -changes[i] / pushes[i]
            if shrinkage > room_fall:
                room_fall = shrinkage
    return push_fall, room_fall


@kernel(fastmath=FAST)
def gap_after(
    primal: float, dual: float, dz: Array, floor: Array, signs: Array, room: Array, push: Array, dpush: Array
) -> float:
    gap = 0.0
    for side in range(len(signs)):
        length, rooms, pushes, changes = signs[side] * dual, room[side], push[side], dpush[side]
        for i in range(len(dz)):
            gap += abs((rooms[i] - length * dz[i]) * (pushes[i] + primal * changes[i]) - floor[i])
    return gap


@kernel(fastmath=FAST)
def correct(
    target: float,
    trust: float,
    dz: Array,
    signs: Array,
    room: Array,
    dpush: Array,
    weights: Array,
    aim: Array,
    force: Array,
) -> None:
    """Aim each product at `target`, less the predictor's second-order error, and move the force to match."""
    for side in range(len(signs)):
        sign, rooms, aims, changes = signs[side], room[side], aim[side], dpush[side]
        for i in range(len(dz)):
            new = target + trust * sign * dz[i] * changes[i]
            force[i] -= sign * weights[i] * (new - aims[i]) / rooms[i]
            aims[i] = new


@kernel(fastmath=FAST)
def advance(
    primal: float, dual: float, dz: Array, z: Array, signs: Array, room: Array, push: Array, aim: Array, dpush: Array
) -> None:
    for i in range(len(z)):
        z[i] += dual * dz[i]
    for side in range(len(signs)):
        length, rooms, pushes, aims, changes = signs[side] * dual, room[side], push[side], aim[side], dpush[side]
        for i in range(len(z)):
            rooms[i] -= length * dz[i]
            pushes[i] += primal * changes[i]
            aims[i] = 0.0
