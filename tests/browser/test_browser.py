"""What a new user does in a browser. Screenshots go to the folder that SCREENSHOTS names."""

import os
import re
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "studies"))

from harness import TINY, free_port, grid, outcomes, started, studyrun, until, write_study

from studyrun.cli.terminal import listening
from studyrun.reporting.tracking import Tracking
from studyrun.tuning.advice.published import shipped_findings
from studyrun.tuning.report.index import TITLE

playwright = pytest.importorskip("playwright.sync_api", reason="`make browser` installs it")
expect = playwright.expect
expect.set_options(timeout=60_000)

# MLflow leaves a report 514 px at a first visit.
WINDOWS = {"wide": {"width": 1500, "height": 950}, "narrow": {"width": 514, "height": 950}}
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


def printed_links(text):
    """By experiment, in the order in which `studyrun ui` prints them."""
    found = re.findall(r"^(\S.*)\n((?:  .*\n)+)", text, re.MULTILINE)
    return {name: dict(map(str.split, lines.splitlines())) for name, lines in found}


@contextmanager
def serving(folder):
    (folder / "ui").mkdir()  # for a log of its own
    with started(folder / "ui", "ui", "--port", free_port(), "--out", folder / "results"):
        until(lambda: "Ctrl-C" in (folder / "ui" / "log.txt").read_text())
        yield printed_links((folder / "ui" / "log.txt").read_text())


@pytest.fixture(scope="module")
def links(folder):
    with serving(folder) as found:
        yield found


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
    expect(advice).to_contain_text("Typical error")
    words = advice.inner_text()
    shoot(f"mlflow report {width}")
    page.get_by_role("tab", name="Overview").click()
    expect(page.get_by_text(words[:60])).to_be_visible()
    shoot(f"mlflow guideline {width}")


def test_trials_are_sorted_by_error_and_two_can_be_compared(page, links, shoot):
    visit(page, links["tiny"]["trials"])

    def errors():
        cells = (f".ag-row[row-index='{row}'] [col-id*='error_percent']" for row in range(8))
        return [float(page.locator(cell).inner_text()) for cell in cells]

    assert errors() == sorted(errors())
    shoot("mlflow trials")
    best = errors()[:2]
    for row in 0, 1:
        page.locator(f".ag-row[row-index='{row}'] .ag-selection-checkbox input").first.click()
    page.get_by_role("button", name="Compare", exact=True).click()
    expect(page.get_by_text("Comparing 2 Runs")).to_be_visible()
    page.get_by_role("link", name="error_percent", exact=True).scroll_into_view_if_needed()
    for error in best:
        expect(page.get_by_role("main")).to_contain_text(f"{error:.3f}"[:3])
    shoot("mlflow comparison")


def test_the_index_is_printed_first_and_each_description_leads_to_a_report(page, links, shoot):
    assert next(iter(links)) == TITLE
    visit(page, links[TITLE]["report"])
    report = page.frame_locator("iframe")
    report.get_by_role("link", name="Safe ranges", exact=True).click()
    expect(report.get_by_role("heading", name="Safe ranges")).to_be_in_viewport()
    shoot("mlflow index")
    page.goto(links["tiny"]["trials"])
    address = page.get_by_role("link", name="Open the report").first.get_attribute("href")
    assert links["tiny"]["report"].endswith(address)


def test_a_regimes_run_opens_at_its_section_and_links_to_its_own_trials(page, links, shoot):
    visit(page, links["guidelines (published)"]["trials"].partition("&")[0])
    page.get_by_role("link", name="cmi", exact=True).click()
    trials = page.get_by_role("link", name="Its trials, the best first").evaluate("a => a.href")
    page.get_by_role("tab", name="Model metrics").click()
    expect(page.get_by_text("sweeps of clip").first).to_be_attached()
    expect(page.locator(".scatterlayer .trace").first).to_be_attached()
    shoot("mlflow sweeps")
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("report.html", exact=True).first.click()
    heading = page.frame_locator("iframe").get_by_role("heading", name="CMI on several tasks")
    expect(heading).to_be_in_viewport()
    shoot("mlflow regime")
    page.goto(trials)
    expect(page.locator(".ag-row[row-index='0'] [col-id*='stage']")).to_have_text("confirmation")
    shoot("mlflow regime trials")


def test_a_study_that_is_running_and_then_has_failed_trials(page, shoot, tmp_path):
    (gate := tmp_path / "go").write_text("2")
    text = grid("slow", level=[1, 2, 3, 4], gate=str(gate), replicates=2)
    study = write_study(tmp_path, grid("mixed", mood=["fine", "raises"], replicates=2) + text)
    with started(tmp_path, "run", study) as process:
        until(lambda: len(outcomes(tmp_path / "results" / "tiny")) >= 3)
        until(lambda: Tracking(tmp_path / "results", None).client().search_experiments()[1:])
        with serving(tmp_path) as found:
            assert list(found["tiny"]) == ["trials"]
            visit(page, found["tiny"]["trials"])
            expect(page.get_by_text("has not finished").first).to_be_visible()
            expect(page.locator(".ag-row").first).to_be_visible()
            shoot("mlflow running")
            gate.write_text("4")
            assert process.wait(120) == 0
            page.reload()
            page.goto(page.get_by_role("link", name="Open the report").evaluate("a => a.href"))
            report = page.frame_locator("iframe")
            expect(report.locator(".problem").first).to_contain_text("1 of 6 trials failed")
            expect(report.get_by_text("a <b>bad</b> draw")).to_be_attached()
            shoot("mlflow failed trials")


def test_a_report_on_a_tracking_server(page, shoot, tmp_path):
    port = free_port()
    with Tracking(tmp_path / "server", None).serving(port):
        until(lambda: listening(port))
        server = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"}
        printed = studyrun(tmp_path, "run", write_study(tmp_path, TINY), env=server).stdout
        visit(page, re.search(r"MLflow: (\S+)", printed)[1])
        expect(page.frame_locator("iframe").locator(".advice").first).to_contain_text("error")
        shoot("mlflow server")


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
    assert len(reports) == 4 + len(PUBLISHED)
    for report in reports:
        page.goto(report.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.title()
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        shoot(f"{window} {page.title().lower()}")
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        page.locator("img").first.scroll_into_view_if_needed()
        shoot(f"{window} {page.title().lower()} figure")
