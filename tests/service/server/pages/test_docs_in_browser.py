"""`/docs`, tried as a newcomer would: each operation as it is pre-filled, plus the file or the id."""

import json

import pytest
from playwright.sync_api import expect

from tests.service.samples import answer, as_csv, fit, regression
from tests.service.server.pages.samples import downloaded

pytestmark = pytest.mark.external

FORM = "multipart/form-data"
CSV = as_csv(regression())


class Operation:
    """One operation's part of the page, opened for trying."""

    def __init__(self, page, name, media_type=None):
        self.page, self.block = page, page.locator(f".opblock[id$='-{name}']")
        self.block.locator(".opblock-summary-control").click()
        self.press("Try it out")
        if media_type:
            self.block.get_by_label("Request content type").select_option(media_type)

    def press(self, name):
        self.block.get_by_role("button", name=name).click()

    def field(self, name):
        return self.block.locator(f"[data-property-name='{name}'], [data-param-name='{name}']")

    def fill(self, name, text):
        """The page reads a text a while after it was typed, unless it is left."""
        box = self.field(name).locator("input[type=text], textarea").last
        box.fill(text)
        box.blur()

    def add(self, name, *items):
        for item in items:
            self.field(name).get_by_role("button", name="Add").click()
            self.fill(name, item)

    def choose(self, content):
        self.field("file").locator("input").set_input_files(
            {"name": "a.csv", "mimeType": "text/csv", "buffer": content}
        )

    def execute(self):
        with self.page.expect_response(lambda reply: reply.request.resource_type == "fetch") as sent:
            self.press("Execute")
        assert sent.value.ok, sent.value.text()
        expect(self.block.locator(".live-responses-table .response .response-col_status")).to_have_text(
            str(sent.value.status)
        )
        return sent.value


@pytest.fixture
def docs(page, server):
    page.goto(f"{server.url}/docs")
    return page


def test_every_operation_works_as_pre_filled_but_for_its_ids(docs, client):
    paths = answer(client.get("/openapi.json"))["paths"]
    example = paths["/fit"]["post"]["requestBody"]["content"]["application/json"]["example"]
    ids = {"job_id": answer(client.post("/jobs", json=example), 202)["job_id"], "name": "tried-in-docs"}
    ids["model_id"] = fit(client, example)["model_id"]
    fit(client, example, name=ids["name"])
    operations = sorted(
        (item for path in paths.values() for item in path.items()), key=lambda item: item[0] == "delete"
    )
    for _, described in operations:
        if list(content := described.get("requestBody", {}).get("content", {})) == [FORM]:
            continue
        operation = Operation(docs, described["operationId"])
        for parameter in described.get("parameters", ()):
            if parameter["in"] == "path":
                operation.fill(parameter["name"], ids[parameter["name"]])
        if sample_id := content.get("application/json", {}).get("example", {}).get("model_id"):
            body = operation.block.locator("textarea")
            body.fill(body.input_value().replace(sample_id, ids["model_id"]))
        operation.execute()
        operation.block.locator(".opblock-summary-control").click()  # an open one slows the page


@pytest.mark.parametrize("name", ["preview_columns", "create_job", "predict", "score"])
def test_a_form_needs_only_its_file_and_its_target_or_model(docs, client, name):
    """`/fit` has the form of `/jobs`."""
    model_id = answer(client.post("/fit", files={"file": CSV}, data={"target": "y"}))["model_id"]
    operation = Operation(docs, name, FORM)
    operation.choose(CSV)
    if name != "preview_columns":
        operation.fill(*(("model_id", model_id) if name in ("predict", "score") else ("target", "y")))
    operation.execute()


def test_lists_and_maps_arrive_as_typed_and_reset_brings_nothing_back(docs):
    operation = Operation(docs, "fit", FORM)
    operation.fill("seed", "3")
    operation.press("Reset")
    operation.choose(CSV.replace(b"x4", b'"a,b"'))
    operation.fill("target", "y")
    operation.add("na_values", "-200", "-999")
    operation.add("exclude", "a,b", "x3")
    operation.add("l1_ratios", "0.5", "1")
    operation.fill("penalty_factors", '{"x2": 0}')
    assert operation.execute().json()["provenance"]["options"] == {
        "target": "y",
        "na_values": ["-200", "-999"],
        "exclude": ["a,b", "x3"],
        "l1_ratios": [0.5, 1],
        "penalty_factors": {"x2": 0},
    }


def test_a_long_answer_is_cut_on_the_page_and_whole_in_the_download(docs, client):
    model = fit(client, regression(40, 100), l1_ratio=0)
    operation = Operation(docs, "get_model")
    operation.fill("model_id", model["model_id"])
    operation.execute()
    shown = operation.block.locator(".live-responses-table .highlight-code")
    expect(shown).to_contain_text("Only the start of")
    assert len(shown.text_content()) < 60_000
    assert json.loads(downloaded(docs, shown.get_by_role("button", name="Download")).read_text()) == model
