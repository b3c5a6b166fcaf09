"""The commands, under one name."""

import click

from .. import __version__
from .backends import backends
from .check import check
from .path import path
from .solve import solve
from .verify import verify


@click.group("cvxlite", commands=[solve, check, path, verify, backends])
@click.version_option(__version__, message="cvxlite %(version)s")
def app() -> None:
    """Certify and solve convex models. MODEL is a .cvx file, or an MPS, QPS, SDPA or CBF file.

    Exit status: 0 solved, 1 a definite no, 2 bad input, 3 undecided.
    """
