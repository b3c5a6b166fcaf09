"""The built-in functions under their Python names. One line here registers those of a module, and types them."""
# ruff: noqa: F403

from .affine import *
from .affine import sum_
from .data import *
from .exponential import *
from .kernels import *
from .losses import *
from .matrices import *
from .means import *
from .norms import *
from .piecewise import *
from .piecewise import abs_, max_, min_
from .powers import *
from .spectral import *

abs, max, min, sum = abs_, max_, min_, sum_
