"""The page in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
# The page allows no script of its own, so it is measured from a frame around it.
FRAME = """<iframe src="{page}" style="width: {width}px; height: 800px; border: 0"></iframe>
<pre></pre><script>
onload = () => {{
  const page = frames[0].document;
  document.querySelector("pre").textContent = JSON.stringify({{
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    spilling: [...page.querySelectorAll("table")].filter(
      table => table.offsetWidth > page.body.clientWidth).length,
    images: [...page.images].map(image => image.naturalWidth),
    fetching: [...page.querySelectorAll("[src], [href]")].map(
      one => one.getAttribute("src") || one.getAttribute("href")).filter(
      address => !/^(data:|#)/.test(address)),
    scripts: page.scripts.length, title: page.title, text: page.body.innerText,
  }});
}};
</script>"""


@pytest.fixture
def chromium(tmp_path):
    """A function that runs the browser with no name resolving, and returns what it prints."""
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    options = [
        *("--headless", "--disable-gpu", "--disable-background-networking"),
        *("--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"),
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
    ]

    def run(*arguments):
        command = [program, *options, *arguments]
        return subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()

    return run


def measure(chromium, page, width, folder):
    (folder / "frame.html").write_text(FRAME.format(page=page.as_uri(), width=width))
    dom = chromium("--allow-file-access-from-files", "--dump-dom", (folder / "frame.html").as_uri())
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom, re.DOTALL)[1]))


def test_the_page_stands_alone_fits_a_phone_and_keeps_names_as_text(chromium, awkward, tmp_path):
    alone = shutil.copy(awkward.out / "report.html", tmp_path / "alone.html")
    seen = measure(chromium, alone, 380, tmp_path)
    assert seen["overflow"] == 0
    assert seen["fetching"] == []
    assert len(seen["images"]) == len(list((awkward.out / "figures").iterdir()))
    assert min(seen["images"]) > 300
    assert seen["scripts"] == 0
    assert seen["title"] == f"Transferability assessment: {awkward.script}"
    assert f"The predictors were {awkward.script}" in seen["text"]


def test_the_page_prints_on_a_few_pages_with_no_table_cut_off(chromium, awkward, tmp_path):
    page = awkward.out / "report.html"
    chromium(f"--print-to-pdf={tmp_path / 'report.pdf'}", page.as_uri())
    pages = len(re.findall(rb"/Type\s*/Page\b", (tmp_path / "report.pdf").read_bytes()))
    assert 5 <= pages <= 16
    printed = tmp_path / "printed.html"
    printed.write_text(page.read_text("utf-8").replace("@media print", "@media all"), "utf-8")
    a4_within_margins = 672
    assert measure(chromium, printed, a4_within_margins, tmp_path)["spilling"] == 0
