"""Lets `python -m rangecast` stand for the `rangecast` command."""

from rangecast.cli import main

main()
