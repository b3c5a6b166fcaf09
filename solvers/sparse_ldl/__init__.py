"""Sparse LDL' of quasidefinite matrices: analyse a pattern once, then factor and solve many times.

A symmetric matrix [E, A'; A, -F] with E and F positive definite has an LDL' factorisation in any order
(Vanderbei, 1995), so the order can be chosen for sparsity alone. Positive definite matrices are a special case.

    analysis = analyse(size, rows, columns)
    x = analysis.factor(values, signs).solve(b)
"""

from .factor import Analysis, Factor, analyse

__all__ = ["Analysis", "Factor", "analyse"]
