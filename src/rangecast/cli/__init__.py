"""The command line. It imports the library only when a command runs."""

import _thread
import gc
import sys
import threading
from typing import Any

from rangecast.cli.commands import app


def main() -> None:
    """Run the `rangecast` command."""
    # Most objects are the libraries' own and never die, so searching them often is wasted time.
    gc.set_threshold(100_000)
    sys.unraisablehook = _interrupt_again
    try:
        app(prog_name="rangecast")
    finally:
        gc.freeze()


def _interrupt_again(ignored: Any) -> None:
    """Python drops a Ctrl-C that lands in a finaliser, and the run would go on."""
    if issubclass(ignored.exc_type, KeyboardInterrupt):
        # Later, since it would be dropped here too.
        threading.Timer(0.1, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(ignored)
