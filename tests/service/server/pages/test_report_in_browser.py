"""The report as someone who was sent the file sees it."""

import pytest
from playwright.sync_api import expect

from tests.service.samples import fit, regression
from tests.service.server.pages.samples import HOSTILE, csv_rows, downloaded, hostile_model

pytestmark = pytest.mark.external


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
    page.emulate_media(reduced_motion="reduce")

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
