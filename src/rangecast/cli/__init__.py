"""The command line. It imports the library only when a command runs."""

import gc

from rangecast.cli.commands import app


def main() -> None:
    """Run the `rangecast` command."""
    # Most objects are the libraries' own and never die, so searching them often is wasted time.
    gc.set_threshold(100_000)
    try:
        app(prog_name="rangecast")
    finally:
        gc.freeze()
