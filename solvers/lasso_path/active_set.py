"""minimise x'Gx/2 - c'x + level × Σ weights_j |x_j| for one level after another.

With the signs of the support fixed, the problem is a linear system, whose Cholesky factor is updated as variables
come and go: the active-set method of Osborne, Presnell and Turlach (2000), here admitting several at a time.
"""

import numpy as np

from ..arrays import EPS, Array, Indices
from ..cd.factor import border, solve_factored
from ..compiled import kernel

SLACK = 1e-11
"""The share of its weight by which a gradient must pass it before the variable moves."""
DEPENDENT = 1e-11
"""A column of which the support leaves less than this share of the square counts as dependent on it."""
KERNEL_WORK = 5e8
MOST_ROUNDS = 300


@kernel(fastmath={"reassoc", "contract"})
def _remove(upper: Array, support: Indices, count: int, place: int) -> None:
    """Delete a column of the factor, and rotate what follows it back into a triangle."""
    for i in range(place + 1):
        row = upper[i]
        for k in range(np.uintp(place), np.uintp(count - 1)):
            row[k] = row[k + np.uintp(1)]
    # What is still to be rotated away travels down in the spare row.
    spare = upper[place, : count - 1].copy()
    for i in range(place, count - 1):
        support[i] = support[i + 1]
        target, source, rest = upper[i, i : count - 1], upper[i + 1, i + 1 : count], spare[i:]
        length = np.hypot(rest[0], source[0])
        cosine, sine = rest[0] / length, source[0] / length
        for k in range(len(target)):
            target[k], rest[k] = cosine * rest[k] + sine * source[k], cosine * source[k] - sine * rest[k]


@kernel()
def _append(upper: Array, support: Indices, count: int, gram: Array, j: int, column: Array) -> bool:
    """Add a variable to the factor, unless it depends on the support."""
    pivot = gram[j, j] - border(upper, support, count, gram[j], column)
    if not pivot > DEPENDENT * gram[j, j]:
        return False
    upper[count, count], support[count] = np.sqrt(pivot), j
    return True


@kernel()
def _advance(x: Array, signs: Array, weights: Array, support: Indices, step: Array, length: float) -> tuple[int, float]:
    """Go along the step until a penalised variable reaches zero. Returns its place, or -1, and how far that was."""
    blocker = -1
    for i in range(len(step)):
        j = support[i]
        if weights[j] > 0 and step[i] * signs[j] < 0 and -x[j] / step[i] <= length:
            blocker, length = i, max(-x[j] / step[i], 0.0)
    if length < np.inf:
        for i in range(len(step)):
            x[support[i]] += length * step[i]
    if blocker >= 0:
        x[support[blocker]] = signs[support[blocker]] = 0.0
    return blocker, length


@kernel(fastmath={"reassoc", "contract"})
def _pulls(gram: Array, linear: Array, x: Array, support: Indices, out: Array) -> None:
    """out ← c - Gx, four rows at a time."""
    size, whole = len(out), len(support) // 4 * 4
    for k in range(size):
        out[k] = linear[k]
    for i in range(0, whole, 4):
        a, b, c, d = support[i], support[i + 1], support[i + 2], support[i + 3]
        xa, xb, xc, xd, ga, gb, gc, gd = x[a], x[b], x[c], x[d], gram[a], gram[b], gram[c], gram[d]
        for k in range(size):
            out[k] -= xa * ga[k] + xb * gb[k] + xc * gc[k] + xd * gd[k]
    for a in support[whole:]:
        xa, ga = x[a], gram[a]
        for k in range(size):
            out[k] -= xa * ga[k]


@kernel()
def solve_levels(
    gram: Array, linear: Array, weights: Array, levels: Array, upper: Array, support: Indices, count: int,
    x: Array, signs: Array, solutions: Array,
) -> tuple[int, int, int]:  # fmt: skip
    """Fills rows of `solutions` while the work and the factor's room last. `signs` is nonzero on the support.

    Returns how many levels were solved, the size of the support and the number of linear systems solved.
    """
    size, work, systems = len(linear), 0.0, 0
    pulls, urges, buffer = np.empty(size), np.empty(size), np.empty(len(support))
    for done in range(len(levels)):
        level = levels[done]
        for rounds in range(MOST_ROUNDS + 1):
            if rounds == MOST_ROUNDS or (work > KERNEL_WORK and done):
                return done, count, systems
            while True:
                step = buffer[:count]
                for i in range(count):
                    step[i] = linear[support[i]] - level * weights[support[i]] * signs[support[i]]
                solve_factored(upper, step)
                for i in range(count):
                    step[i] -= x[support[i]]
                work, systems = work + count**2, systems + 1
                blocker, _ = _advance(x, signs, weights, support, step, 1.0)
                if blocker < 0:
                    break
                _remove(upper, support, count, blocker)
                count -= 1
            _pulls(gram, linear, x, support[:count], pulls)
            work, energy = work + count * size, 0.0
            for j in support[:count]:
                energy += gram[j, j] * x[j] ** 2
            for j in range(size):
                excess = abs(pulls[j]) - level * weights[j] * (1 + SLACK)
                urges[j] = 0.0
                if excess > 0 and signs[j] == 0 and excess > 16 * EPS * np.sqrt(energy * gram[j, j]):
                    urges[j] = excess / np.sqrt(gram[j, j]) if weights[j] else np.inf
            if urges.max() == 0:
                break
            for admitted in range(4 + count // 4):
                j = int(urges.argmax())
                if urges[j] == 0:
                    break
                if count == len(support):
                    return done, count, systems
                sign, is_free, urges[j] = np.sign(pulls[j]), weights[j] == 0, 0.0
                if not _append(upper, support, count, gram, j, buffer):
                    if admitted:
                        continue
                    # The column takes the place of others in the fit, at less penalty, until one of them is gone.
                    step = buffer[:count]
                    for i in range(count):
                        step[i] = -sign * gram[j, support[i]]
                    solve_factored(upper, step)
                    blocker, length = _advance(x, signs, weights, support, step, np.inf)
                    if blocker < 0:
                        return done, count, systems
                    _remove(upper, support, count, blocker)
                    count -= 1
                    if not _append(upper, support, count, gram, j, buffer):
                        return done, count, systems
                    x[j] = sign * length
                signs[j], count = sign, count + 1
                if is_free:
                    # An intercept changes every other gradient, so those wait for the next round.
                    for k in range(size):
                        urges[k] = 0.0 if weights[k] else urges[k]
        for j in range(size):
            solutions[done, j] = x[j]
    return len(levels), count, systems
