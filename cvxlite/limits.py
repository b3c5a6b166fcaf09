"""Limits on what a model may ask for. Each lies above real use, and passing one is a quick, plain error."""

TEXT_LENGTH = 10_000_000
TOKENS = 2_000_000
NESTING = 100
"""Brackets, signs, powers and calls of `def`s inside one another."""
OPERATIONS = 500_000
"""Operations that `def`s expand to."""
ENTRIES = 100_000_000
"""Entries of one variable, or of one expression that is not just data."""
EXPONENT = 1_000
DIFFERENCE_ORDER = 16
"""Beyond it, rounding swamps the differences."""
MAGNITUDE = 1e150
"""Of any number but a bound. Beyond it, squares overflow."""
