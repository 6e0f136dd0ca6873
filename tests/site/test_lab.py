"""The notebooks in a JupyterLab that has no extension and none of the user's settings."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from copy_notebooks import copy_notebooks
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

PATIENCE = 90_000  # milliseconds
SETTINGS = """{"disabledExtensions": {"@jupyterlab/apputils-extension:announcements": true}}"""


@pytest.fixture(scope="module")
def built(pytestconfig):
    return pytestconfig.rootpath / "_build" / "notebooks"


@pytest.fixture(scope="module")
def chapter(built):
    """The first chapter with an interactive figure and a link to another's equation."""
    for path in sorted(built.glob("[0-9]*.ipynb")):
        text = path.read_text(encoding="utf-8")
        if "shelf-interactive" in text and re.search(r"\[\([\d.]+\)\]\(<\d", text):
            return path.name
    pytest.fail("Run `make book` first.")


@pytest.fixture(scope="module")
def lab(built, tmp_path_factory):
    """The address of a notebook, in `notebooks` as `make lab` leaves it or in `downloads`."""
    home = tmp_path_factory.mktemp("lab")
    (home / "settings" / "labconfig").mkdir(parents=True)
    (home / "settings" / "labconfig" / "page_config.json").write_text(SETTINGS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_CONFIG_DIR", str(home / "settings"))
        patch.setenv("JUPYTER_DATA_DIR", str(home / "data"))
        copy_notebooks(built, home / "notebooks")
        environment = dict(os.environ)
    shutil.copytree(built, home / "downloads")
    for path in (home / "downloads").glob("*.ipynb"):  # a change, so that no signature fits
        path.write_bytes(path.read_bytes().replace(b'"id": "', b'"id": "downloaded-'))

    command = [sys.executable, "-m", "jupyterlab", "--core-mode", "--no-browser", "--allow-root"]
    with subprocess.Popen(
        [*command, "--ip=127.0.0.1"], cwd=home, env=environment, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            addresses = (re.search(r"(http://\S+?)/lab\S*(\?token=\w+)", s) for s in server.stderr)
            origin, token = next(filter(None, addresses)).groups()
            yield lambda path: f"{origin}/doc/tree/{path}{token}"
        finally:
            server.kill()  # a graceful stop can hang, and the kernels exit with the server


def open_notebook(page, address):
    """Wait for the last cell to be drawn."""
    page.set_default_timeout(PATIENCE)
    page.goto(address)
    page.locator(".jp-RenderedMarkdown p", has_text="Previous:").wait_for(state="attached")


def test_a_download_shows_its_maths_and_figures_before_it_is_run(page, lab, chapter):
    open_notebook(page, lab(f"downloads/{chapter}"))
    page.locator("blockquote mjx-container[display]").first.wait_for(state="attached")
    page.wait_for_function("document.querySelector('.jp-OutputArea img[alt]')?.naturalWidth > 0")
    page.get_by_text("Run this cell to see the interactive figure.").wait_for(state="attached")
    assert page.locator("mjx-merror").all_text_contents() == []


def test_an_interactive_figure_moves_before_it_is_run(page, lab, chapter):
    open_notebook(page, lab(f"notebooks/{chapter}"))
    page.locator("iframe.shelf-interactive").first.scroll_into_view_if_needed()
    figure = page.frame_locator("iframe.shelf-interactive").first
    figure.get_by_role("slider").press("Home")
    before = figure.locator(".panels").inner_html()
    figure.get_by_role("slider").press("End")
    assert figure.locator(".panels").inner_html() != before


def test_a_citation_leads_to_its_entry(page, lab, chapter):
    open_notebook(page, lab(f"notebooks/{chapter}"))
    link = page.locator("a[href^='#cite-']").first
    entry = page.locator(f"[data-jupyter-id='{link.get_attribute('href')[1:]}'] + p")
    entry.wait_for(state="attached")
    link.click()
    expect(entry).to_be_in_viewport(timeout=PATIENCE)


def test_the_number_of_an_equation_leads_to_it_in_another_chapter(page, lab, chapter):
    open_notebook(page, lab(f"notebooks/{chapter}"))
    link = page.locator("a[href*='.ipynb']", has_text=re.compile(r"^\([\d.]+\)$")).first
    link.click()
    cell = page.locator(".jp-NotebookPanel:visible .jp-Cell.jp-mod-active")
    equation = cell.locator("[data-jupyter-id^='equation-'] + p").first
    expect(equation).to_be_in_viewport(timeout=PATIENCE)


def test_an_exercise_leads_to_its_solution(page, lab, chapter):
    open_notebook(page, lab(f"notebooks/{chapter}"))
    exercise = page.locator("h3", has_text="Exercise").nth(1).text_content().removesuffix("¶")
    page.locator("a[href*='-solutions.ipynb']", has_text="Solution").nth(1).click()
    expect(page.locator("h2", has_text=exercise)).to_be_in_viewport(timeout=PATIENCE)
