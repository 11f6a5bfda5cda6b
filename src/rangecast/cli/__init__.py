"""The command line. It imports the library only when a command runs."""

from rangecast.cli.commands import app


def main() -> None:
    """Run the `rangecast` command."""
    app(prog_name="rangecast")
