"""A check that turns an allocation which would exhaust the machine into an error."""

UNCHECKED_BYTES = 1e8


def require_memory(size: float, purpose: str) -> None:
    """Raise MemoryError unless `size` bytes are free."""
    if size <= UNCHECKED_BYTES:
        return
    import psutil

    if size > (free := psutil.virtual_memory().available):
        raise MemoryError(f"{purpose} needs about {size / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB are free")


def require_dense(rows: int, cols: int, purpose: str = "a dense matrix", copies: int = 1) -> None:
    """Raise MemoryError unless this many float64 matrices of the shape fit."""
    if (size := 8.0 * copies * rows * cols) > UNCHECKED_BYTES:
        require_memory(size, f"{purpose} ({rows:,} × {cols:,})")
