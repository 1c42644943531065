"""What a new user does in a browser. Screenshots go to the folder that SCREENSHOTS names."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "studies"))

from harness import TINY, free_port, started, studyrun, until, write_study

from studyrun.tuning.advice.published import shipped_findings

playwright = pytest.importorskip("playwright.sync_api", reason="`make browser` installs it")
expect = playwright.expect
expect.set_options(timeout=60_000)

WINDOWS = {"wide": {"width": 1500, "height": 950}, "narrow": {"width": 420, "height": 850}}
PUBLISHED = [f"{name} (published)" for name in shipped_findings()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    studyrun(folder, "run", write_study(folder, TINY))
    studyrun(folder, "bounds", "gaussian-mean", "--n", 5, "--in-process", "--indices", 0)
    rows = "".join(f"{i % 17},{(i % 17) ** 2 + (i * 7919) % 31}\n" for i in range(200))
    (folder / "table.csv").write_text(f"x,y\n{rows}")
    studyrun(folder, "estimate", "table.csv", "--x", "x", "--y", "y", "--report", "estimate.html")
    studyrun(folder, "load")
    return folder


@pytest.fixture(scope="module")
def links(folder):
    """As `studyrun ui` prints them, by experiment."""
    with started(folder, "ui", "--port", free_port()):
        until(lambda: "Ctrl-C" in (folder / "log.txt").read_text())
        found = re.findall(
            r"(.+)\n  report +(\S+)\n  trials +(\S+)", (folder / "log.txt").read_text()
        )
        yield {name: {"report": report, "trials": trials} for name, report, trials in found}


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport=WINDOWS["wide"])
    page.set_default_timeout(60_000)
    # MLflow's own pages ask for fonts and news. None of them may leave this machine.
    page.route(re.compile(r"https?://(?!127\.0\.0\.1)"), lambda request: request.abort())
    yield page
    page.close()


@pytest.fixture
def shoot(page, tmp_path):
    folder = Path(os.environ.get("SCREENSHOTS", tmp_path))
    return lambda name: page.screenshot(
        path=folder / f"{'-'.join(re.findall('[a-z0-9]+', name))}.png"
    )


def visit(page, link):
    page.goto(link)
    # MLflow opens its assistant at a browser's first visit, and has no setting against it.
    page.locator("[data-component-id='mlflow.assistant.chat_panel.close']").click()


# At a phone's width, MLflow's own sidebar leaves no room for an artifact.
@pytest.mark.parametrize("width", [1500, 900])
def test_the_printed_link_shows_the_report_and_its_run_has_the_guideline(page, links, shoot, width):
    page.set_viewport_size({"width": width, "height": 950})
    visit(page, links["tiny"]["report"])
    advice = page.frame_locator("iframe").locator(".advice p").first
    expect(advice).to_contain_text("nMSE")
    words = advice.inner_text()
    shoot(f"mlflow report {width}")
    page.get_by_role("tab", name="Overview").click()
    expect(page.get_by_text(words[:60])).to_be_visible()
    shoot(f"mlflow guideline {width}")


def test_trials_are_sorted_by_error_and_two_can_be_compared(page, links, shoot):
    visit(page, links["tiny"]["trials"])

    def errors():
        cells = (f".ag-row[row-index='{row}'] [col-id*='nmse']" for row in range(8))
        return [float(page.locator(cell).inner_text()) for cell in cells]

    assert errors() == sorted(errors())
    shoot("mlflow trials")
    best = errors()[:2]
    for row in 0, 1:
        page.locator(f".ag-row[row-index='{row}'] .ag-selection-checkbox input").first.click()
    page.get_by_role("button", name="Compare", exact=True).click()
    expect(page.get_by_text("Comparing 2 Runs")).to_be_visible()
    page.get_by_role("link", name="nmse", exact=True).scroll_into_view_if_needed()
    for error in best:
        expect(page.get_by_role("main")).to_contain_text(f"{round(error, 3):g}")
    shoot("mlflow comparison")


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_findings_can_be_browsed(page, links, shoot, name):
    visit(page, links[name]["report"])
    expect(
        page.frame_locator("iframe").get_by_role("heading", name="Reproducing this")
    ).to_be_attached()
    shoot(f"mlflow {name}")


@pytest.mark.parametrize("window", WINDOWS)
def test_every_report_fits_its_window_and_shows_its_figures(page, folder, shoot, window):
    page.set_viewport_size(WINDOWS[window])
    by_experiment = {path.parents[2]: path for path in folder.glob("*/mlartifacts/**/report.html")}
    reports = [folder / "estimate.html", *by_experiment.values()]
    assert len(reports) == 3 + len(PUBLISHED)
    for report in reports:
        page.goto(report.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.title()
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        shoot(f"{window} {page.title().lower()}")
        page.locator("img").first.scroll_into_view_if_needed()
        shoot(f"{window} {page.title().lower()} figure")
