"""Dense matrices that are nearly all zeros, such as differences written out, held sparse for factorisation."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from .blocks import Block, Stored
from .composite import Composite
from .maps import LinearMap

THIN = 0.04
"""The greatest share of nonzeros at which sparse products beat BLAS."""
LEAST_COLUMNS = 50

_sparse_copies: WeakKeyDictionary[Block, Block | None] = WeakKeyDictionary()


def thinned(problem: Composite) -> Composite:
    """The same problem. Terms that shared a map still do."""
    maps = {term.map: _thinned_map(term.map) for term in problem.terms}
    if all(new is old for old, new in maps.items()):
        return problem
    return replace(problem, terms=tuple(replace(term, map=maps[term.map]) for term in problem.terms))


def _thinned_map(linear_map: LinearMap) -> LinearMap:
    copies = [_sparse_copy(piece.block) for piece in linear_map.pieces]
    if not any(copies):
        return linear_map
    pieces = [replace(piece, block=copy or piece.block) for piece, copy in zip(linear_map.pieces, copies, strict=True)]
    return LinearMap(linear_map.rows, linear_map.cols, pieces)


def _sparse_copy(block: Block) -> Block | None:
    if not block.is_dense or block.cols < LEAST_COLUMNS or not block.rows:
        return None
    if block not in _sparse_copies:
        sample, copy = block.stored[:: max(block.rows // 8, 1)], None
        if np.count_nonzero(sample) <= THIN * sample.size:
            rows, columns = np.divmod(np.flatnonzero(block.stored != 0), block.cols)
            if len(rows) <= THIN * block.nnz:
                entries = block.stored[rows, columns], (rows, columns)
                copy = Stored(sp.csr_array(entries, (block.rows, block.cols), float))
        _sparse_copies[block] = copy
    return _sparse_copies[block]
