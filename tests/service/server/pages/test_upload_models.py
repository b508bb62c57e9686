"""The upload page loses no model and no running fit, and stores none unasked."""

import json

import pytest
from playwright.sync_api import expect

from tests.service.harness import wait_for
from tests.service.samples import answer, slow_fit
from tests.service.server.pages.samples import table
from tests.service.server.pages.uploading import (
    begin,
    button,
    choose,
    fitted,
    press,
    shown_model,
    start_fit,
    stored,
    unfold,
)

pytestmark = pytest.mark.external


def add_model(server, target, **options):
    files = {"file": ("old.csv", table(["x"], target))}
    return answer(server.client.post("/fit", files=files, data={"target": target, **options}))["model_id"]


def held(page, url, method):
    """The page's requests of this kind, which wait on their way until they are told to continue."""
    waiting = []
    page.route(url, lambda route: waiting.append(route) if route.request.method == method else route.continue_())
    return waiting


def first_of(page, waiting):
    return wait_for(lambda: page.evaluate("true") and waiting)[0]  # Playwright hears of requests only during a call


@pytest.fixture
def slow_job(page, server):
    """The id of a job that the page has started. The page's own options give no fit long enough to watch."""
    slow = {"post_data": json.dumps(slow_fit() | {"cv_folds": 100}), "headers": {"content-type": "application/json"}}
    page.route("**/jobs", lambda route: route.continue_(**slow))
    begin(page, server, table(["x"]))
    with page.expect_response("**/jobs") as started:
        start_fit(page, "y")
    expect(page.locator("#jobs")).to_contain_text("Fitting y in data.csv")
    yield (job_id := started.value.json()["job_id"])
    server.client.delete(f"/jobs/{job_id}")


def test_a_stored_model_is_found_opened_named_and_deleted(page, server):
    model_id = add_model(server, "<i>found</i>")
    for _ in range(10):
        add_model(server, "newer")
    page.goto(server.url)
    press(page, "Show older models")
    page.get_by_role("link", name="<i>found</i> in old.csv").press("Enter")
    assert shown_model(page, server)["model_id"] == model_id

    unfold(page, "#library")
    press(page, "Name: <i>found</i>")
    page.keyboard.type("found-1\n")
    expect(page.locator("#predict .in-use")).to_contain_text("found-1, version 1: <i>found</i> in old.csv")
    assert answer(server.client.get("/names/found-1"))["model_id"] == model_id

    press(page, "Delete: found-1")
    expect(page.get_by_role("dialog")).to_contain_text("Programs that predict from “found-1” will stop working.")
    page.keyboard.press("Enter")  # the safe answer has the focus
    press(page, "Delete: found-1")
    assert stored(server, "<i>found</i>") == [model_id]
    press(page, "Delete it")
    expect(page.locator("#library")).not_to_contain_text("found-1")
    expect(page.locator("#predict")).to_be_hidden()
    assert stored(server, "<i>found</i>") == []


def test_a_name_in_use_is_switched_only_after_asking(page, server):
    first, second = add_model(server, "live", name="live"), add_model(server, "rival")
    page.goto(server.url)
    press(page, "Name: rival")
    page.keyboard.type("live\n")
    expect(page.get_by_role("dialog")).to_contain_text("“live” is in use")
    assert answer(server.client.get("/names/live"))["model_id"] == first
    for control, current in (("Make current: live, version 1", second), ("Make current: live, version 2", first)):
        press(page, "Make it current")
        press(page, control)
        assert answer(server.client.get("/names/live"))["model_id"] == current


def test_the_model_stays_but_is_marked_when_the_options_or_the_file_change(page, server):
    model, marks = fitted(page, server), page.locator(".stale:visible")
    expect(marks).to_have_count(0)
    for family, count in (("Counts", 2), ("Detect: numbers or classes", 0), ("Counts", 2)):
        page.get_by_label("Kind of target").select_option(family)
        expect(marks).to_have_count(count)
    press(page, "Fit the model")
    expect(page.locator("#jobs .problem")).to_be_visible()
    choose(page, "Your data", table(["z"]), "next.csv")
    expect(page.locator("#preview")).to_contain_text("z")
    expect(marks).to_have_count(2)
    assert shown_model(page, server) == model


def test_pressing_twice_stores_one_model(page, server):
    begin(page, server, table(["x"], "twice"))
    page.get_by_label("Column to predict").select_option("twice")
    button(page, "Fit the model").dblclick()
    model = shown_model(page, server)
    press(page, "Fit the model")
    expect(page.locator("#model")).to_be_focused()
    assert stored(server, "twice") == [model["model_id"]]


def test_cancel_during_the_upload_stores_nothing_even_if_the_fit_is_quicker(page, server):
    begin(page, server, table(["x"], "refused"))
    uploads, cancels = held(page, "**/jobs", "POST"), held(page, "**/jobs/*", "DELETE")
    start_fit(page, "refused")
    press(page, "Cancel")
    first_of(page, uploads).continue_()
    cancel = first_of(page, cancels)
    wait_for(lambda: stored(server, "refused"))
    cancel.continue_()
    expect(page.locator("#jobs")).to_contain_text("no model was stored")
    assert stored(server, "refused") == []


def test_a_fit_outlasts_a_change_of_option_and_its_tab_until_it_is_cancelled(page, server, slow_job):
    unfold(page, "#fit .reading")
    page.locator("#fit [name=header]").select_option("Column names")
    expect(button(page, "Fit the model")).to_be_enabled()
    expect(page.locator("#jobs .busy")).to_be_visible()
    page.goto("about:blank")

    later = page.context.new_page()
    later.goto(server.url)
    expect(later.locator("#jobs")).to_contain_text("Fitting y in data.csv")
    press(later, "Cancel")
    expect(later.locator("#jobs")).to_contain_text("was cancelled, and no model was stored")
    assert server.finished_job(slow_job)["status"] == "cancelled"
    assert later.evaluate("localStorage.length") == 0


def test_a_fit_that_ends_during_a_reload_is_opened(page, server):
    polls = held(page, "**/jobs/*", "GET")
    begin(page, server, table(["x"], "reloaded"))
    start_fit(page, "reloaded")
    first_of(page, polls)
    page.goto("about:blank")
    page.unroute_all()
    page.goto(server.url)
    assert shown_model(page, server)["inputs"]["target"] == "reloaded"


def test_a_fit_that_ends_after_a_change_of_option_is_offered_and_marked(page, server):
    uploads = held(page, "**/jobs", "POST")
    begin(page, server, table(["x"], "earlier"))
    start_fit(page, "earlier")
    page.get_by_label("Column to predict").select_option("x")
    first_of(page, uploads).continue_()
    page.get_by_role("link", name="Open its model").press("Enter")
    assert shown_model(page, server)["inputs"]["target"] == "earlier"
    expect(page.locator("#model .stale")).to_be_visible()
