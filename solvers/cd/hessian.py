"""Σ A'HA of the coupled losses over the working set: as a Gram matrix, or left as columns and weights."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..alignment import aligned
from ..arrays import Array, Indices, Matrix, absolute_sum, dense, spread
from ..gram import Hessian, gram, is_blocked, is_diagonal, times
from .block_diagonal import block_root, blocked_product
from .dense_columns import DenseColumns
from .factor import Factor, submatrix
from .lines import NO_LINES, NO_STATE, Lines, State, own_columns, sparse_columns
from .working_set import WorkingSet

LARGEST_GRAM = 5000
FLOP_SECONDS, DENSE_SECONDS, ROUNDED_SECONDS, SPARSE_SECONDS = 1.3e-11, 1.6e-10, 7e-11, 1e-9
"""Per operation of a matrix product, and per entry that a sweep reads."""
LINE_SECONDS = 1e-8
PACKING = 80
"""Preparing an entry for a Gram product takes as long as so many operations."""
CACHED_ENTRIES = 50_000
"""Dense columns of more entries than this are read faster in 16 bits."""
CACHED_ROWS = 8000
"""The state of more rows than this leaves the fastest cache, which halves the speed of a sweep."""
ROUNDED_GAIN = 1e-4
"""The share of a violation that sweeps over rounded columns can be trusted to leave."""
STALE_GRAM, STALE_COLUMNS = 0.01, 0.002
"""The mean change of curvature up to which a Hessian is used again."""

_NO_VECTOR = np.empty(0)


class WorkingHessian:
    """`curvatures` holds one H for each loss. It stays fixed while the working set grows and shrinks."""

    def __init__(self, working: WorkingSet, curvatures: Sequence[Hessian], former: "WorkingHessian | None") -> None:
        """It takes the dense columns of a former one over."""
        self.working, self.curvatures = working, curvatures
        self.count = -1
        """How many columns of the working set are covered."""
        self.gram: Array | None = None
        self.factor, self.factor_ridge = Factor(), _NO_VECTOR
        self.diagonal, self.state_size, self.line_seconds = _NO_VECTOR, 0, 0.0
        self.lines, self.may_round, self.iterated_seconds = NO_LINES, True, 0.0
        self._columns: DenseColumns | None = former._columns if former else None

    @cached_property
    def roots(self) -> Array:
        """Of diagonal curvatures, one below another."""
        pairs = zip(self.working.maps, self.curvatures, strict=True)
        return np.sqrt(np.concatenate([_NO_VECTOR, *(h if np.ndim(h) else spread(h, m.rows) for m, h in pairs)]))

    @property
    def is_rounded(self) -> bool:
        return len(self.lines.rounded) > 0

    def zero_state(self) -> State:
        if not self.is_rounded:
            return State(np.zeros(self.state_size), NO_STATE.singles)
        singles = aligned(1, self.state_size, np.float32)[0]
        singles.fill(0)
        return State(NO_STATE.doubles, singles)

    def sharpen(self) -> None:
        """Keep to double precision from now on."""
        self.may_round = False
        if self.is_rounded:
            self._keep_columns()

    def serves(self, curvatures: Sequence[Hessian], exactly: bool) -> bool:
        share = 0.0 if exactly else STALE_COLUMNS if self.gram is None else STALE_GRAM
        return all(_is_near(old, new, share) for old, new in zip(self.curvatures, curvatures, strict=True))

    def gram_seconds(self) -> float:
        """The predicted time to form the Gram matrix from nothing."""
        count = len(self.working.columns)
        if count > LARGEST_GRAM:
            return np.inf
        return 2e-9 * count**2 + sum(
            FLOP_SECONDS * m.nnz * (count + PACKING)
            if m.is_dense
            else 8 * SPARSE_SECONDS * m.nnz * (2 + m.nnz / (m.rows or 1))
            for m in self.working.maps
        )

    def update(self, sweeps: float) -> None:
        """Cover the whole working set, in the form that is cheapest for about this many sweeps."""
        count = len(self.working.columns)
        if count == self.count:
            return
        if count <= 64 or self._gram_pays(sweeps):
            self.form_gram()
        elif all(map(is_diagonal, self.curvatures)):
            self._keep_columns()
        elif self._fills_in():
            self.form_gram()
        elif all(is_diagonal(h) or is_blocked(h) for h in self.curvatures):
            self._keep_mixed_columns()
        else:
            self._form_sparse_gram()

    def _gram_pays(self, sweeps: float) -> bool:
        working, count = self.working, len(self.working.columns)
        dense_entries = sum(m.nnz for m in working.maps if m.is_dense)
        by_columns = sum(m.nnz * SPARSE_SECONDS for m in working.maps if not m.is_dense)
        by_columns += dense_entries * self._entry_seconds(dense_entries > CACHED_ENTRIES)
        by_gram = self.gram_seconds() * (1 if self.gram is None else 1 - (self.count / count) ** 2)
        by_gram -= dense_entries * DENSE_SECONDS * (8 if working.whole else 0)  # Columns have to be copied first.
        # A factor shows that sweeps alone were slow.
        sweeps = max(sweeps, 300 * bool(self.factor.count))
        return by_gram + 0.5 * sweeps * DENSE_SECONDS * count**2 < sweeps * (0.6 * by_columns + 1.5e-6)

    def _entry_seconds(self, is_rounded: bool) -> float:
        return ROUNDED_SECONDS if is_rounded and self.working.rows <= CACHED_ROWS else DENSE_SECONDS

    def _fills_in(self) -> bool:
        """Whether the Gram matrix is dense, or has to be formed by dense products."""
        maps, count = self.working.maps, len(self.working.columns)
        if any(isinstance(h, np.ndarray) and h.ndim == 2 for h in self.curvatures):
            return True
        return any(m.is_dense or 4 * m.nnz**2 > m.rows * count**2 for m in maps)

    def form_gram(self) -> None:
        working, count = self.working, len(self.working.columns)
        if self.gram is None:
            parts = [
                gram(m, h) if working.whole or not is_blocked(h) else blocked_product(m.matrix(), h, m.matrix())
                for m, h in zip(working.maps, self.curvatures, strict=True)
            ]
            self.gram = sum(parts[1:], parts[0]) if parts else np.zeros((count, count))
        elif count > self.count:
            self._border(self.gram, self.count, count)
        self._adopt_gram(count)

    def keep(self, places: Indices) -> None:
        """Follow `WorkingSet.keep`."""
        if self.gram is None:
            self.count, self.factor_ridge = -1, _NO_VECTOR
            if self._columns:
                self._columns.keep(places)
            return
        places = places[places < self.count]
        if self.factor.count:
            renumbered = np.full(self.count, -1)
            renumbered[places] = np.arange(len(places))
            self.factor.renumber(renumbered)
        self.factor_ridge = self.factor_ridge[places[places < len(self.factor_ridge)]]
        self.gram = submatrix(self.gram, places, self.diagonal)
        self._adopt_gram(len(places))

    def factor_for(self, ridge: Array) -> Factor:
        """The kept factor, unless it was made with another ridge."""
        if (ridge[: len(self.factor_ridge)] != self.factor_ridge).any():
            self.factor = Factor()
        self.factor_ridge = ridge
        return self.factor

    def _adopt_gram(self, count: int) -> None:
        assert self.gram is not None
        self.count, self.state_size, self._columns = count, count, None
        self.diagonal = self.gram.diagonal()[:count].copy()
        self.lines, self.line_seconds = own_columns(self.gram), LINE_SECONDS + 0.7 * DENSE_SECONDS * count

    def _border(self, known: Array, old: int, count: int) -> None:
        if len(known) < count:
            self.gram = np.empty((count + count // 2,) * 2)
            self.gram[:old, :old] = known[:old, :old]
            known = self.gram
        known[old:count, :count] = 0
        for matrix, curvature in zip(self.working.matrices(), self.curvatures, strict=True):
            add_last_rows(known[old:count, :count], matrix, curvature)
        known[:old, old:count] = known[old:count, :old].T

    def _form_sparse_gram(self) -> None:
        parts = [m.T @ times(h, m) for m, h in zip(self.working.matrices(), self.curvatures, strict=True)]
        total = sp.csr_array(sum(parts[1:], parts[0]))
        self._adopt_lines(own_columns(total), total.diagonal(), total.shape[0])

    def _keep_columns(self) -> None:
        working, count = self.working, len(self.working.columns)
        self.lines = NO_LINES  # Frees the old copy first.
        if 4 * sum(m.nnz for m in working.maps) <= count * working.rows:
            matrices, self._columns = working.matrices() or [sp.csc_array((0, count))], None
            stacked = matrices[0] if len(matrices) == 1 else sp.vstack(list(map(sp.csc_array, matrices)), format="csc")
            is_uniform = len(self.curvatures) == 1 and not np.ndim(self.curvatures[0])
            roots = float(np.sqrt(self.curvatures[0])) if is_uniform else self.roots
            self._adopt_lines(*sparse_columns(stacked, roots), working.rows)
            return
        is_rounded = self.may_round and count * working.rows > CACHED_ENTRIES
        if self._columns is None or self._columns.is_rounded != is_rounded:
            self._columns = DenseColumns(self.roots, is_rounded)
        elif self._columns.roots is not self.roots:
            self._columns.reweigh(self.roots)
        lines = self._columns.lines(working)
        self._adopt_lines(lines, self._columns.diagonal, lines.dense.shape[1] + lines.rounded.shape[1])

    def _keep_mixed_columns(self) -> None:
        """Sparse columns times the roots of diagonal blocks have far fewer entries than their Gram matrix."""
        pairs = zip(self.working.matrices(), self.curvatures, strict=True)
        parts = [(m.T @ block_root(h)).T if is_blocked(h) else times(np.sqrt(h), m) for m, h in pairs]
        stacked = sp.vstack(list(map(sp.csc_array, parts)), format="csc") if len(parts) > 1 else parts[0].tocsc()
        self._adopt_lines(*sparse_columns(stacked, 1.0), stacked.shape[0])

    def _adopt_lines(self, lines: Lines, diagonal: Array, state_size: int) -> None:
        self.gram, self.factor, self.factor_ridge = None, Factor(), _NO_VECTOR
        self.lines, self.diagonal, self.count, self.state_size = lines, diagonal, len(diagonal), state_size
        seconds = len(lines.data) * SPARSE_SECONDS
        seconds += (lines.dense.size + lines.rounded.size) * self._entry_seconds(self.is_rounded)
        self.line_seconds = LINE_SECONDS + seconds / self.count


def add_last_rows(rows: Array, matrix: Matrix, curvature: Hessian) -> None:
    """rows += as many last rows of matrix' curvature matrix."""
    old = matrix.shape[1] - len(rows)
    new = matrix[:, old:]
    if is_blocked(curvature):
        rows += blocked_product(new, curvature, matrix)
    elif np.ndim(curvature) or not isinstance(new, np.ndarray):
        rows += dense(times(curvature, new).T @ matrix)
    else:
        rows[:, :old] += curvature * (new.T @ matrix[:, :old])
        rows[:, old:] += curvature * (new.T @ new)


def _is_near(old: Hessian, new: Hessian, share: float) -> bool:
    if old is new or not (is_diagonal(old) and is_diagonal(new)):
        return old is new
    if not isinstance(old, np.ndarray):
        return bool(np.mean(np.abs(new - old)) <= share * abs(old))
    return absolute_sum(new - old) <= share * absolute_sum(old)
