"""Writing files so that a failure never leaves half of one."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from ..errors import Error


def write_atomically(path: str | os.PathLike[str], text: str | bytes) -> None:
    """Replace the file in one step. Text is written as UTF-8; a link is followed and permissions are kept."""
    content = text.encode(errors="replace") if isinstance(text, str) else text
    target = Path(os.path.realpath(path))
    draft = target.parent / f".cvxlite-{uuid4().hex}.tmp"
    try:
        if Path(path).exists() and not Path(path).is_file():
            # A pipe or a device must not be replaced by a file.
            Path(path).write_bytes(content)
            return
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            draft.unlink()
