"""One self-contained HTML page, from sections of text, tables and figures."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from rangecast.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Sheet:
    """A table ready to show. Cells are text; `best` holds the (row, column) positions to stress."""

    title: str
    cells: pd.DataFrame
    footnotes: Sequence[str] = ()
    best: frozenset[tuple[int, int]] = frozenset()
    text_columns: int = 1


@dataclass(frozen=True)
class Picture:
    """A figure with the caption that explains it."""

    figure: "Figure"
    caption: str

    def address(self) -> str:
        """The figure as a data URI, so that the page needs no other file."""
        from rangecast.report.style import styled

        image = io.BytesIO()
        with styled():
            self.figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
        return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


Sections = dict[str, list[str | Sheet | Picture | None]]


def facts_sheet(title: str, facts: Mapping[str, str]) -> Sheet:
    """Named lines of text."""
    return Sheet(
        title, pd.DataFrame(list(facts.items()), columns=["item", "value"]), text_columns=2
    )


def render_page(
    title: str,
    answer: Sequence[str],
    sections: Sections,
) -> str:
    """The page as text, without the parts that are None. A user's names are escaped."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("rangecast.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("page.html").render(
        title=title,
        answer=answer,
        sections={heading: list(filter(None, parts)) for heading, parts in sections.items()},
        version=__version__,
    )
