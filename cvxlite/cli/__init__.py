"""The command line."""

import gc
import sys
from io import TextIOWrapper

from ..errors import Error, within_memory

INTERRUPTED = 130


def main() -> None:
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _run() -> None:
    # Modules are never garbage, and looking through them for some would take a sixth of a small job.
    gc.disable()
    import click

    from ..report.text import printable
    from ..solvers.compiled import interpreting_small_work
    from .app import app
    from .common import BAD_INPUT

    gc.freeze()
    gc.enable()
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        with interpreting_small_work(), within_memory():
            sys.exit(app(standalone_mode=False) or 0)
    except click.Abort:
        sys.exit(INTERRUPTED)
    except click.ClickException as error:
        error.show()
        sys.exit(BAD_INPUT)
    except Error as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    finally:
        gc.freeze()
