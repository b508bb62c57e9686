"""The upload page, driven as a person would."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.service.samples import answer
from tests.service.server.pages.samples import HOSTILE, csv_rows, downloaded, table
from tests.service.server.pages.uploading import (
    begin,
    choose,
    press,
    saved_predictions,
    shown_model,
    start_fit,
    unfold,
)

pytestmark = pytest.mark.external

KEY = "key-of-ann"
DROP = """(zone, text) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "dropped.csv"));
    zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def give_key(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def run_curl(page, form, directory):
    command = page.locator(f"{form} pre").text_content()
    assert KEY not in command
    env = {"PATH": os.environ["PATH"], "LASSO_KEY": KEY}
    return subprocess.run(["bash", "-c", command], cwd=directory, env=env, capture_output=True, check=True).stdout


@pytest.mark.parametrize("keyed", [False, True])
def test_from_a_dropped_file_to_downloaded_predictions(page, server, start_server, tmp_path, keyed):
    server = start_server(api_keys=f"ann:{KEY}") if keyed else server
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(server.url)
    if keyed:
        give_key(page, "wrong")
        expect(page.locator("#key")).to_contain_text("The key is not one of this service's.")
        give_key(page, KEY)
    page.locator("#fit .drop").evaluate(DROP, table(["dose", "age", "weight"], "response").decode())
    expect(page.locator("#preview")).to_contain_text("60 rows and 4 columns")
    expect(page.locator("#key")).to_be_hidden()
    start_fit(page, "response")
    model = shown_model(page, server)
    expect(page.frame_locator("iframe").locator("tbody th")).to_have_text(["dose", "age", "weight"])
    report = downloaded(page, page.get_by_role("link", name="Download the report"))
    assert report.read_bytes() == server.client.get(f"/models/{model['model_id']}/report").content
    saved = downloaded(page, page.frame_locator("iframe").get_by_role("button", name="Download CSV"))
    assert len(csv_rows(saved)) == 5

    (tmp_path / "new.csv").write_text("weight,age,dose\n0,0,0\n0,0,1\n1,NA,2\n")
    page.get_by_label("Prediction interval").select_option("90%")
    page.get_by_label("New rows", exact=True).set_input_files(tmp_path / "new.csv")
    header, *rows = saved_predictions(page)
    expect(page.locator("#predictions")).to_contain_text("replaced by the training mean")
    assert header == ["row", "weight", "age", "dose", "prediction", "lower", "upper"]
    assert float(rows[1][4]) == pytest.approx(model["intercept"] + model["coefficients"]["dose"])
    run_curl(page, "#predict", tmp_path)
    assert csv_rows(tmp_path / "predictions.csv") == [row[1:] for row in (header, *rows)]

    page.reload()
    if keyed:
        give_key(page, KEY)
    assert shown_model(page, server) == model
    assert all(url.removeprefix("blob:").startswith(server.url) for url in requests)


@pytest.mark.parametrize(
    ("target", "file_name"),
    [
        (HOSTILE[5], "-"),
        (HOSTILE[6], "a;type=b,c.csv"),
        (HOSTILE[7], 'it\'s "$HOME".csv'),
        (HOSTILE[8], "é.csv"),
        ("None", "x"),
    ],
)
def test_names_stay_text_in_the_page_and_its_curl_command(page, server, tmp_path, target, file_name):
    names = [name for name in HOSTILE if name != target]
    (tmp_path / file_name).write_bytes(content := table(names, target))
    page.goto(server.url)
    choose(page, "Your data", content, file_name)
    expect(page.locator("#preview th")).to_have_count(len(names) + 2)
    assert page.locator("#preview th").all_text_contents() == ["row", *names, target]
    unfold(page, "#columns")
    assert page.locator("#columns tbody th").all_text_contents() == [*names, target]
    page.locator("#columns tbody select").first.select_option("Leave out")
    start_fit(page, target)
    for model in (shown_model(page, server), json.loads(run_curl(page, "#fit", tmp_path))):
        assert (model["inputs"]["target"], model["feature_names"]) == (target, names[1:])
    assert [path.name for path in tmp_path.iterdir()] == [file_name]


def test_each_new_fit_replaces_the_report_in_a_frame_that_cannot_reach_the_page(page, server):
    page.goto(server.url)
    for number in range(5):
        choose(page, "Your data", table(["x"], target := f"y{number}"), f"{number}.csv")
        start_fit(page, target)
        heading = page.frame_locator("iframe").get_by_role("heading", name=target)
        expect(heading).to_be_in_viewport()
        assert heading.evaluate("() => origin") == "null"


def test_a_file_past_the_limit_gets_the_services_message(page, start_server, tmp_path):
    page.goto(start_server(max_body_bytes=100_000).url)
    (tmp_path / "large.csv").write_bytes(b"1,2\n" * 5_000_000)
    page.get_by_label("Your data").set_input_files(tmp_path / "large.csv")
    expect(page.locator("#fit .problem")).to_contain_text("LASSO_MAX_BODY_BYTES")


@pytest.mark.parametrize(
    ("example", "target", "family"), [("A number", "progression", "gaussian"), ("Yes or no", "malignant", "binomial")]
)
def test_an_example_leads_to_predictions_on_a_phone_without_any_file(page, server, example, target, family):
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(server.url)
    press(page, example)
    press(page, "Fit the model")
    model = shown_model(page, server)
    assert (model["inputs"]["target"], model["family"]) == (target, family)
    press(page, "Try the file above")
    expect(page.locator("#predictions")).to_contain_text(f"{model['n_samples']} predictions")
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_more_options_reach_the_fit_and_the_sql_predicts(page, server):
    begin(page, server, table(["a", "b"]))
    unfold(page, "#more")
    for label in ("Curves", "Interactions", "Features to trust"):
        page.get_by_role("checkbox", name=label).check()
    page.get_by_label("Rows kept for a final test").select_option("20%")
    expect(page.locator("#more summary")).to_contain_text(
        "Curves · Interactions · Features to trust · Rows kept for a final test: 20%"
    )
    start_fit(page, "y")
    model = shown_model(page, server)
    asked = {"target": "y", "curves": True, "interactions": True, "stability": True, "holdout": 0.2}
    assert model["provenance"]["options"] == asked

    press(page, "Get the SQL")
    page.get_by_label("Table of new rows").fill("new rows")
    page.keyboard.press("Enter")
    expect(page.locator("#query pre")).to_contain_text('"new rows"')
    query = downloaded(page, page.get_by_role("link", name="Download the query")).read_text()
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute('CREATE TABLE "new rows" AS SELECT 0.5 AS a, -1.0 AS b')
        found = database.execute(query).fetchone()
    reply = answer(server.client.post("/predict", json={"model_id": model["model_id"], "X": [{"a": 0.5, "b": -1}]}))
    assert list(found) == pytest.approx(reply["predictions"])
