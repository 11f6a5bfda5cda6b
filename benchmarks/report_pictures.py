"""The pictures of docs/images, from the default assessment of the brook trout. Needs Chromium."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import TROUT_PREDICTORS, shared
from PIL import Image

import rangecast as rc

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def screenshot(page, image, folder):
    options = ["--headless", "--disable-background-networking", "--hide-scrollbars"]
    options += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    options += [f"--user-data-dir={folder / 'profile'}", "--window-size=900,1000"]
    command = ["chromium", *options, f"--screenshot={image}", page.as_uri()]
    subprocess.run(command, check=True, capture_output=True)


def main():
    if not shutil.which("chromium"):
        sys.exit("Install Chromium.")
    records = shared() / "data" / "brook-trout" / "sites.csv.gz"
    sites = rc.read_sites(records, response="pres", predictors=TROUT_PREDICTORS, group="huc10")
    IMAGES.mkdir(exist_ok=True)
    with TemporaryDirectory() as name:
        folder = Path(name)
        result = rc.assess(sites, out=folder, figure_format="png")
        print(result)
        screenshot(folder / "report.html", folder / "page.png", folder)
        pictures = {
            "trout-report.png": Image.open(folder / "page.png").crop((0, 0, 900, 800)),
            "trout-scores.png": Image.open(folder / "figures" / "scores.png").reduce(2),
        }
        for file, picture in pictures.items():
            picture.convert("RGB").quantize(128).save(IMAGES / file, optimize=True)


if __name__ == "__main__":
    main()
