"""BFGS corrections of a first matrix, in the compact form of Byrd, Nocedal and Schnabel (1994)."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg.blas import dtrsv

from ..arrays import Array

Inverse: TypeAlias = Callable[[Array], Array]
"""Multiplies by the inverse of a matrix that stands for the Hessian."""


class Memory:
    """The latest moves, and the changes of the gradient over them."""

    def __init__(self, size: int, capacity: int) -> None:
        self._moves, self._changes = np.empty((2, capacity, size))
        self._products = np.zeros((capacity, capacity))
        """Moves times changes, oldest first. Only the upper triangle counts."""
        self._slots = np.arange(0)

    def clear(self) -> None:
        self._slots = np.arange(0)

    def note(self, move: Array, change: Array) -> None:
        if not move @ change > 0:
            return
        count = len(self._slots)
        if count == len(self._moves):
            self._slots = np.append(self._slots[1:], self._slots[0])
            self._products[:-1, :-1] = self._products[1:, 1:]
        else:
            count += 1
            self._slots = np.arange(count)
        self._moves[self._slots[-1]], self._changes[self._slots[-1]] = move, change
        self._products[:count, count - 1] = (self._moves[:count] @ change)[self._slots]

    def direction(self, gradient: Array, inverse: Inverse) -> Array:
        if not (count := len(slots := self._slots)):
            return -inverse(gradient)
        moves, changes, products = self._moves[:count], self._changes[:count], self._products[:count, :count]
        by_slot = np.empty(count)
        by_slot[slots] = shares = dtrsv(products, (moves @ gradient)[slots])
        step = inverse(gradient - by_slot @ changes)
        by_slot[slots] = dtrsv(products, (changes @ step)[slots] - products.diagonal() * shares, trans=True)
        return by_slot @ moves - step
