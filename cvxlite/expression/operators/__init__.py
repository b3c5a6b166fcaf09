"""The nodes behind + - * / @ ^, transposes, indexes and stacking."""

from .arithmetic import Add, Divide, Magnitude, Raise, is_negation, without_sign
from .broadcasting import as_vector, conform
from .indexing import Index
from .layout import Concatenate, Gather, Reshape, Transpose, literal
from .products import MatMul, Multiply, Product

__all__ = [
    "Add",
    "Concatenate",
    "Divide",
    "Gather",
    "Index",
    "Magnitude",
    "MatMul",
    "Multiply",
    "Product",
    "Raise",
    "Reshape",
    "Transpose",
    "as_vector",
    "conform",
    "is_negation",
    "literal",
    "without_sign",
]
