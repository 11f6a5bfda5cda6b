"""What the results of all procedures can do."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from rangecast.data.sites import Sites
from rangecast.report.appendix import whole_page
from rangecast.report.page import Page, Sheet, render_snippet
from rangecast.settings import check_choice
from rangecast.storage.files import whole_file, write_csv
from rangecast.storage.run_folder import FIGURE_FORMATS, FIGURES, Run, RunFolder

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result:
    """A result that can be shown and saved. Subclasses supply its page and its files."""

    sites: Sites
    _run: Run

    @property
    def findings(self) -> list[str]:
        """What the numbers show, in plain sentences."""
        return self._page.findings()

    @property
    def succeeded(self) -> bool:
        """Whether the procedure gave a model at all."""
        raise NotImplementedError

    def headline(self) -> dict[str, Any]:
        """The main figures, as a row of species.csv."""
        raise NotImplementedError

    def sheets(self) -> list[Sheet]:
        """The tables as they are printed."""
        return self._page.sheets()

    def figures(self) -> dict[str, "Figure"]:
        """The report's Matplotlib figures by name, drawn anew so that they can be altered."""
        return {name: picture.draw() for name, picture in self._page.pictures.items()}

    def save_figures(
        self, folder: str | os.PathLike[str], figure_format: str = "svg"
    ) -> list[Path]:
        """Write each figure to a file of its name, as "svg", "pdf", "png" or "tiff"."""
        check_choice("figure format", figure_format, FIGURE_FORMATS)
        files = {
            Path(folder, f"{n}.{figure_format}"): one for n, one in self._page.pictures.items()
        }
        for path, picture in files.items():
            with whole_file(path) as partial:
                partial.write_bytes(picture.file(figure_format))
        return list(files)

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write the report as one self-contained HTML page."""
        with whole_file(Path(path)) as partial:
            partial.write_text(whole_page(self._page, self.sites, self._run), encoding="utf-8")
        return Path(path)

    def save(
        self, out: str | os.PathLike[str], *, overwrite: bool = False, figure_format: str = "svg"
    ) -> None:
        """Write the tables, any maps, the figures, run.json and report.html to a folder."""
        self.write(RunFolder(out, self._run, overwrite, figure_format))

    def write(self, folder: RunFolder) -> None:
        """Fill a run folder that has been checked already."""
        with folder.writing() as staging:
            for name, table in {"dropped.csv": self.sites.dropped, **self._tables()}.items():
                if not isinstance(table, pd.DataFrame) or len(table.columns):
                    write_csv(staging / name, table)
            self._write_files(staging)
            self.report(staging / "report.html")
            for figure_format in folder.figure_formats:
                self.save_figures(staging / FIGURES, figure_format)

    def _repr_html_(self) -> str:
        return render_snippet(self._page.answer(), [*self.sheets()[:1], *self._page.cautions()])

    @cached_property
    def _page(self) -> Page:
        return self._make_page()

    def _make_page(self) -> Page:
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
