"""The report as someone who was sent the file sees it."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.service.samples import fit, regression
from tests.service.server.pages.reading import printed_words
from tests.service.server.pages.samples import HOSTILE, csv_rows, downloaded, hostile_model

pytestmark = pytest.mark.external

MIDDLE = "(line) => { const { top, bottom } = line.getBoundingClientRect(); return (top + bottom) / 2; }"


@pytest.fixture
def show(client, page, tmp_path):
    """Saves a model's report and opens the file, which must ask for nothing else."""
    file, requests = tmp_path / "report.html", []
    page.on("request", lambda request: requests.append(request.url))

    def show(model):
        file.write_bytes(client.get(f"/models/{model['model_id']}/report").content)
        page.goto(file.as_uri())

    yield show
    assert set(requests) == {file.as_uri()}


def test_the_slider_shrinks_the_bars_greys_them_at_zero_and_moves_the_cursor(client, page, show):
    show(fit(client))
    first, cursor = page.locator("#bars li").first, page.locator(".wide .cursor").first

    def centre(element):
        box = element.bounding_box()
        return box["x"] + box["width"] / 2

    assert centre(cursor) == pytest.approx(centre(page.locator(".wide text", has_text="this model")), abs=1)
    width, place = first.locator(".bar").bounding_box()["width"], centre(cursor)
    page.get_by_role("button", name="1se").click()
    assert 2 < first.locator(".bar").bounding_box()["width"] < width
    assert centre(cursor) < place

    page.get_by_label("Try another λ").press("Home")
    expect(page.locator("#bars .zero")).to_have_count(5)
    expect(first.locator(".bar")).to_have_css("background-color", "rgb(180, 188, 200)")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#readout")).to_contain_text("keeps 1 feature")
    expect(page.locator("#bars li:not(.zero) .name")).to_have_text(["x0"])


def test_the_table_is_paged_and_searched(client, page, show):
    show(fit(client, regression(40, 300), l1_ratio=0, n_lambdas=5))
    names = page.locator("tbody th")
    expect(names).to_have_count(25)
    page.get_by_role("button", name="Show more").click()
    expect(names).to_have_count(225)
    page.get_by_label("Find a feature").fill("X299")
    expect(names).to_have_text(["x299"])


def test_of_many_features_the_bars_are_those_that_this_lambda_keeps(client, page, show):
    model = fit(client, regression(40, 300), n_lambdas=30)
    show(model)
    page.get_by_label("Try another λ").press("Home")
    expect(page.locator("#bars li:visible")).to_have_count(0)
    page.keyboard.press("ArrowRight")
    expect(page.locator("#readout")).to_contain_text("keeps 1 feature")
    expect(page.locator("#bars li:visible .name")).to_have_text([f"x{model['path']['coefficients'][1]['indices'][0]}"])


@pytest.mark.parametrize("width", [1280, 390])
def test_pointing_at_a_grey_line_names_it(client, page, show, width):
    body = regression(200, 12)
    body["y"] = (np.array(body["X"]) @ [*range(20, 30), -9, 3]).tolist()
    page.set_viewport_size({"width": width, "height": 800})
    show(fit(client, body, standardize=False))
    panel = page.locator(".panel:visible")
    panel.scroll_into_view_if_needed()

    def point_at(value):
        """At the path's end, by the heights of the chart's own grid lines."""
        grid = page.locator(".chart:visible svg").first.locator("path[style*='stroke: #e8ebf0']")
        labels = page.locator(".chart:visible text").all_text_contents()
        zero, ten = (grid.nth(labels.index(label)).evaluate(MIDDLE) for label in ("0", "10"))
        box = panel.bounding_box()
        page.mouse.move(box["x"] + box["width"] - 3, zero + (ten - zero) * value / 10)

    point_at(-9)
    expect(panel.locator("p")).to_have_text(re.compile(r"x10−(9|8\.9\d) in this model"))
    point_at(3)
    expect(panel.locator("bdi")).to_have_text("x11")
    point_at(12)
    expect(panel.locator("p")).to_be_hidden()


def test_a_heading_sorts_the_whole_table_one_way_then_the_other_then_as_it_was(client, page, show):
    model = fit(client, regression(40, 60), l1_ratio=0, n_lambdas=5)
    show(model)
    names, rising = page.locator("tbody th"), sorted(model["coefficients"], key=model["coefficients"].get)
    for expected in (rising[::-1][:25], rising[:25], names.all_text_contents()):
        page.get_by_role("button", name="Coefficient").press("Enter")
        expect(names).to_have_text(expected)
    page.get_by_role("button", name="Feature").click()
    expect(names).to_have_text(model["feature_names"][:25])
    expect(page.locator("[aria-sort=ascending]")).to_have_text("Feature")


def test_a_search_tells_a_dropped_feature_from_a_column_left_out_and_from_nothing(client, page, show):
    show(fit(client, exclude=["x4"], max_features=2))
    for sought, said in (
        ("x3", "Dropped from this model, with a coefficient of 0: x3."),
        ("x4", "Left out before the fit: x4."),
        ("x5", ""),
    ):
        page.get_by_label("Find a feature").fill(sought)
        expect(page.locator("#absent")).to_have_text(said)
        expect(page.locator("#listed")).to_have_text("0 matching features")


def test_a_copy_that_the_browser_saved_after_use_opens_as_new_and_works(client, page, show, tmp_path):
    show(fit(client))
    fresh = page.inner_text("main")
    page.get_by_role("button", name="1se").click()
    at_1se = page.inner_text("#slider")
    page.get_by_role("button", name="Feature").click()
    page.get_by_label("Find a feature").fill("x1")
    (tmp_path / "report.html").write_text(page.content())
    page.reload()
    assert page.inner_text("main") == fresh
    page.get_by_role("button", name="1se").click()
    assert page.inner_text("#slider") == at_1se


def test_on_paper_every_row_appears_and_nothing_is_overprinted(client, page, show):
    model = fit(client, regression(40, 150), l1_ratio=0, n_lambdas=5)
    show(model)
    assert model["coefficients"].keys() <= printed_words(page.pdf())
    expect(page.locator("tbody tr")).to_have_count(25)


def test_a_page_that_frames_it_is_told_the_lambda_on_show(client, page):
    model = fit(client, n_lambdas=1000)
    page.set_content("<iframe sandbox='allow-scripts' width=1200 height=700></iframe>")
    page.evaluate("() => { told = []; addEventListener('message', ({ data }) => data.type && told.push(data)); }")
    report = client.get(f"/models/{model['model_id']}/report").text
    page.locator("iframe").evaluate("(frame, report) => { frame.srcdoc = report; }", report)
    for name in ("1se", "This model"):
        page.frame_locator("iframe").get_by_role("button", name=name).press("Enter")
    page.wait_for_function("() => told.length === 2")
    assert page.evaluate("told") == [
        {"type": "lambdachange", "lambda": value, "index": model["path"]["lambdas"].index(value), "own": own}
        for value, own in ((model["cv"]["lambda_1se"], False), (model["lambda"], True))
    ]


def test_names_stay_text_on_a_phone_and_in_the_csv(client, page, show):
    model = hostile_model(client)
    page.set_viewport_size({"width": 360, "height": 700})
    show(model)
    assert sorted(page.locator("tbody th").all_text_contents()) == sorted(HOSTILE)
    expect(page.get_by_role("columnheader", name="Standardised")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    _, *rows = csv_rows(downloaded(page, page.get_by_role("button", name="Download CSV")))
    guarded = {("'" if name[0] in "=@" else "") + name: value for name, value in model["coefficients"].items()}
    assert {row[0]: float(row[1]) for row in rows} == {"(intercept)": model["intercept"], **guarded}


@pytest.mark.parametrize(
    ("options", "bars"), [({"lambda": 99}, 0), ({"y": [1] * 60}, 0), ({"lambdas": [0.5]}, 2), ({"lambda": 0}, 5)]
)
def test_odd_models_show_no_broken_number(client, page, show, options, bars):
    show(fit(client, **options))
    expect(page.locator("#bars li")).to_have_count(bars)
    assert not {"NaN", "undefined", "null"} & set(page.inner_text("main").split())
