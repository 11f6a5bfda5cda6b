"""Write commands.md from the command line itself: python docs/write_commands.py"""

from pathlib import Path

import typer

from rangecast.cli.commands import app

PAGE = Path(__file__).with_name("commands.md")
HEAD = """# Command reference

The exit status is 0 when done, 2 for bad input, and 1 for anything else, such as a batch in which
some species failed. A `--config` file holds options under these names, without their dashes.
"""


def rows(parameters):
    lines = ["| Option | Meaning |", "|---|---|"]
    for one in parameters:
        name = " ".join([" / ".join([*one.opts, *one.secondary_opts]), one.metavar or ""]).strip()
        default = f" Default: {one.default}." if one.default else ""
        lines.append(
            "| " + f"`{name}`\0{one.help}{default}".replace("|", "\\|").replace("\0", " | ") + " |"
        )
    return "\n".join(lines)


def page():
    commands = typer.main.get_command(app).commands
    options = {
        name: [one for one in command.params if one.param_type_name == "option"]
        for name, command in commands.items()
    }
    readers = [options[name] for name in ("assess", "best-subsets", "folds", "fit")]
    shared = set.intersection(*({(one.name, one.help) for one in own} for own in readers))
    parts = [HEAD, "## Options of `assess`, `best-subsets`, `folds` and `fit`\n"]
    parts.append(rows(one for one in readers[0] if (one.name, one.help) in shared) + "\n")
    for name, command in commands.items():
        arguments = [one.metavar for one in command.params if one.param_type_name == "argument"]
        own = options[name]
        own = [one for one in own if own not in readers or (one.name, one.help) not in shared]
        parts += [f"## `{' '.join(['rangecast', name, *arguments])}`\n", command.help + "\n"]
        parts.append(rows(own) + "\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
