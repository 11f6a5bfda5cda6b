"""What the results of all procedures can do."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd

from rangecast.data.sites import Sites
from rangecast.report.page import Picture, Sheet
from rangecast.storage.files import whole_file, write_csv
from rangecast.storage.run_folder import Run, RunFolder

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Page(Protocol):
    """What a procedure has to show."""

    def findings(self) -> list[str]: ...
    def sheets(self) -> list[Sheet]: ...
    def pictures(self) -> dict[str, Picture]: ...
    def html(self) -> str: ...


class Result:
    """A result that can be shown and saved. Subclasses supply its page and its files."""

    sites: Sites
    _run: Run

    @property
    def findings(self) -> list[str]:
        """What the numbers show, in plain sentences."""
        return self._page().findings()

    @property
    def succeeded(self) -> bool:
        """Whether the procedure gave a model at all."""
        raise NotImplementedError

    def headline(self) -> dict[str, Any]:
        """The main figures, as a row of species.csv."""
        raise NotImplementedError

    def sheets(self) -> list[Sheet]:
        """The tables as they are printed."""
        return self._page().sheets()

    def figures(self) -> dict[str, "Figure"]:
        """The report's Matplotlib figures by name."""
        return {name: picture.figure for name, picture in self._page().pictures().items()}

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write the report as one self-contained HTML page."""
        with whole_file(Path(path)) as partial:
            partial.write_text(self._page().html(), encoding="utf-8")
        return Path(path)

    def save(self, out: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the tables, any maps, run.json and report.html to a folder."""
        self.write(RunFolder(out, self._run, overwrite))

    def write(self, folder: RunFolder) -> None:
        """Fill a run folder that has been checked already."""
        with folder.writing() as staging:
            for name, table in {"dropped.csv": self.sites.dropped, **self._tables()}.items():
                if not isinstance(table, pd.DataFrame) or len(table.columns):
                    write_csv(staging / name, table)
            self._write_files(staging)
            self.report(staging / "report.html")

    def _page(self) -> Page:
        raise NotImplementedError

    def _tables(self) -> dict[str, pd.DataFrame | Iterable[pd.DataFrame]]:
        raise NotImplementedError

    def _write_files(self, folder: Path) -> None:
        """Write whatever is not a table."""


def stacked(tables: Mapping[Any, pd.DataFrame], key: str) -> pd.DataFrame:
    """Tables one below another, with their keys in a first column."""
    if not tables:
        return pd.DataFrame()
    return pd.concat(tables, names=[key, None]).reset_index(0).reset_index(drop=True)
