"""One self-contained HTML page, from sections of text, tables and figures."""

import base64
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from rangecast.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from rangecast.report.methods import Study


@dataclass(frozen=True)
class Sheet:
    """A table ready to show. Cells are text; `best` holds the (row, column) positions to stress."""

    title: str
    cells: pd.DataFrame
    footnotes: Sequence[str] = ()
    best: frozenset[tuple[int, int]] = frozenset()
    text_columns: int = 1


@dataclass(frozen=True, eq=False)
class Picture:
    """How to draw a figure, and the caption that explains it."""

    draw: Callable[[], "Figure"]
    caption: str

    @cached_property
    def svg(self) -> bytes:
        """The one rendering that the page and the folder of figures share."""
        from rangecast.report.style import rendered

        return rendered(self.draw(), "svg")

    def file(self, form: str) -> bytes:
        """The content of the figure's file in some format."""
        from rangecast.report.style import rendered

        return self.svg if form == "svg" else rendered(self.draw(), form)

    def address(self) -> str:
        """The figure as a data URI, so that the page needs no other file."""
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


@dataclass(frozen=True)
class Listing:
    """Lines to show as a `command` to type, or as a list of `references`."""

    kind: str
    lines: Sequence[str]


Part = str | Sheet | Picture | Listing | None
Sections = dict[str, list[Part]]
Answer = dict[str, list[str]]
"""Sentences under the question that they answer."""


class Page(ABC):
    """What a procedure has to show. Each part is made once, when it is first asked for."""

    title: str

    @abstractmethod
    def answer(self) -> Answer:
        """The opening."""

    @abstractmethod
    def cautions(self) -> list[str]:
        """What else a reader must know before using the answer."""

    @abstractmethod
    def sheets(self) -> list[Sheet]:
        """The tables for the terminal. The first is the main one."""

    @abstractmethod
    def plan_pictures(self) -> dict[str, Picture]:
        """The figures that this run has the data for."""

    @abstractmethod
    def sections(self) -> Sections:
        """The page between its answer and its appendix."""

    @abstractmethod
    def study(self) -> "Study":
        """What was done, for the appendix."""

    @cached_property
    def pictures(self) -> dict[str, Picture]:
        """The figures by name."""
        return self.plan_pictures()

    def findings(self) -> list[str]:
        """The answer and the cautions, in plain sentences."""
        return [*itertools.chain(*self.answer().values()), *self.cautions()]


def facts_sheet(title: str, facts: Mapping[str, str], names: tuple[str, str] = ("", "")) -> Sheet:
    """Named lines of text."""
    return Sheet(title, pd.DataFrame(list(facts.items()), columns=list(names)), text_columns=2)


def render_page(page: Page, subject: str, about: str, appendix: Sections) -> str:
    """The page as text, without the parts that are None. A user's names are escaped."""
    sections = page.sections() | appendix
    return _render(
        "page.html",
        title=f"{page.title}: {subject}" if subject else page.title,
        about=about,
        answer=page.answer(),
        sections={name: kept for name, all_ in sections.items() if (kept := [*filter(None, all_)])},
        names={picture: name for name, picture in page.pictures.items()},
        version=__version__,
    )


def render_snippet(answer: Answer, parts: Sequence[Part]) -> str:
    """An answer and some parts for a notebook, in a style that leaves the rest of it alone."""
    return _render("notebook.html", answer=answer, parts=parts)


def _render(template: str, **values: Any) -> str:
    return str(_templates().get_template(template).render(values))


@cache
def _templates() -> Any:
    import jinja2

    loader = jinja2.PackageLoader("rangecast.report", ".")
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
