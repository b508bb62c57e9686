"""The upload page, driven as a person would."""

import io
import json
import math
import os
import subprocess

import pytest
import xlsxwriter
from playwright.sync_api import expect

from tests.service.samples import answer, refusal, slow_fit
from tests.service.server.pages.samples import HOSTILE, csv_rows, downloaded, table

pytestmark = pytest.mark.external

KEY = "key-of-ann"
DROP = """(zone, text) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "dropped.csv"));
    zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def choose(page, label, content, name="data.csv"):
    page.get_by_label(label).set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})


def start_fit(page, target):
    page.get_by_label("Column to predict").select_option(value=target)
    page.get_by_role("button", name="Fit the model").press("Enter")


def shown_model(page, server):
    """The document of the model whose report the page shows."""
    expect(page.frame_locator("iframe").locator("#bars li").first).to_be_visible()
    return answer(server.client.get(f"/models/{page.url.partition('#model=')[2]}"))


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
    expect(page.locator("#fit .drop")).to_contain_text("60 rows and 4 columns")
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
    page.get_by_label("New rows").set_input_files(tmp_path / "new.csv")
    header, *rows = csv_rows(downloaded(page, page.get_by_role("button", name="Download the predictions")))
    expect(page.locator("#predictions")).to_contain_text("replaced by the training mean")
    assert header == ["prediction", "lower", "upper"]
    assert float(rows[1][0]) == pytest.approx(model["intercept"] + model["coefficients"]["dose"])
    run_curl(page, "#predict", tmp_path)
    assert csv_rows(tmp_path / "predictions.csv") == [header, *rows]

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
    page.locator("#columns summary").press("Enter")
    assert page.locator("#columns tbody th").all_text_contents() == [*names, target]
    page.locator("#columns tbody select").first.select_option("Leave out")
    start_fit(page, target)
    for model in (shown_model(page, server), json.loads(run_curl(page, "#fit", tmp_path))):
        assert (model["inputs"]["target"], model["feature_names"]) == (target, names[1:])
    assert [path.name for path in tmp_path.iterdir()] == [file_name]


def lines(header, cell):
    return "\n".join([header, *(f"{cell(row)};{row}" for row in range(1, 13))]).encode()


def workbook():
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        for name in ("north", "south"):
            sheet = book.add_worksheet(name)
            sheet.write_column(0, 0, ["x", *range(12)])
            sheet.write_column(0, 1, ["y", *range(12)])
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "option", "value", "mean"),
    [
        (lines("x;y", lambda row: f"{row},000"), "decimal", ",", 6.5),
        (lines("x;y", lambda row: f"{row:02}/01/1970"), "date_order", "dmy", 5.5),
        (lines("x;y", lambda row: "unknown" if row == 6 else row), "na_values", "unknown", 72 / 11),
        (lines("0.5;0", lambda row: row + 0.5), "header", "false", 6.5),
        (workbook(), "sheet", "south", 5.5),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_option_that_the_service_names_can_be_set(page, server, content, option, value, mean):
    target = "x1" if option == "header" else "y"
    page.goto(server.url)
    choose(page, "Your data", content)
    if option not in ("header", "sheet"):  # these two stop the preview; the others, only the fit
        start_fit(page, target)
    message = refusal(server.client.post("/fit", files={"file": content}, data={"target": target}), 422)
    expect(page.locator("#fit .problem p")).to_have_text(message)
    page.get_by_role("button", name=f"Set {option}").press("Enter")
    control = page.locator(f"#fit [name={option}]:focus")
    if option in ("na_values", "sheet"):
        control.fill(value)
        page.keyboard.press("Tab")
    else:
        control.select_option(value)
    start_fit(page, target)
    assert shown_model(page, server)["inputs"]["columns"][0]["mean"] == pytest.approx(mean)


def test_each_new_fit_replaces_the_report_in_a_frame_that_cannot_reach_the_page(page, server):
    page.goto(server.url)
    for number in range(5):
        choose(page, "Your data", table(["x"], target := f"y{number}"), f"{number}.csv")
        start_fit(page, target)
        heading = page.frame_locator("iframe").get_by_role("heading", name=target)
        expect(heading).to_be_in_viewport()
        assert heading.evaluate("() => origin") == "null"


def test_new_rows_have_errors_and_options_of_their_own(page, server):
    page.goto(server.url)
    choose(page, "Your data", table(["x"]))
    start_fit(page, "y")
    choose(page, "New rows", workbook(), "rows.xlsx")
    page.get_by_role("button", name="Set sheet").press("Enter")
    page.keyboard.type("north\n")
    expect(page.locator("#predictions")).to_contain_text("12 predictions")


def test_progress_shows_and_cancel_stops_the_job(page, server):
    def make_slow(route):
        """The page's own options give no fit long enough to watch."""
        route.continue_(post_data=json.dumps(slow_fit()), headers={"content-type": "application/json"})

    page.goto(server.url)
    page.route("**/jobs", make_slow)
    choose(page, "Your data", table(["x"]))
    with page.expect_response("**/jobs") as started:
        start_fit(page, "y")
    expect(page.locator("#fit .busy")).to_contain_text("Fitting")
    page.get_by_role("button", name="Cancel").click()
    assert server.finished_job(started.value.json()["job_id"])["status"] == "cancelled"
    expect(page.locator("#fit .busy")).to_be_hidden()
    expect(page.locator("#fit .problem")).to_be_hidden()


def test_a_file_past_the_limit_gets_the_services_message(page, start_server, tmp_path):
    page.goto(start_server(max_body_bytes=100_000).url)
    (tmp_path / "large.csv").write_bytes(b"1,2\n" * 5_000_000)
    page.get_by_label("Your data").set_input_files(tmp_path / "large.csv")
    expect(page.locator("#fit .problem")).to_contain_text("LASSO_MAX_BODY_BYTES")


def test_a_text_target_gives_odds_ratios_and_labels(page, server):
    content = (
        "dose,cured\n" + "".join(f"{at % 10},{'yes' if at % 10 + at % 7 > 7 else '=no'}\n" for at in range(70))
    ).encode()
    page.goto(server.url)
    choose(page, "Your data", content)
    start_fit(page, "cured")
    model, report = shown_model(page, server), page.frame_locator("iframe")
    ratio = math.exp(model["coefficients"]["dose"])
    expect(report.locator("tbody td").nth(1)).to_have_text(f"{ratio:.4g}")
    expect(report.locator("#calibration svg")).to_be_visible()
    expect(page.get_by_label("Prediction interval")).to_be_hidden()
    choose(page, "New rows", b"dose\n0\n9\n")
    expect(page.locator("#predictions tbody tr").last).to_contain_text("yes")
    saved = csv_rows(downloaded(page, page.get_by_role("button", name="Download the predictions")))
    assert [row[1] for row in saved] == ["label", "'=no", "yes"]


def test_survival_asks_for_its_events_and_its_times(page, server):
    content = ("age,days,died\n" + "".join(f"{at},{90 - at + at % 7},{at % 3 > 0}\n" for at in range(60))).encode()
    page.goto(server.url)
    choose(page, "Your data", content)
    page.get_by_label("It holds").select_option(value="cox")
    page.get_by_label("Whether the event came").select_option(value="died")
    start_fit(page, "days")
    assert shown_model(page, server)["family"] == "cox"
    choose(page, "New rows", b"age\n30\n")
    page.get_by_label("Survival at these times").fill("10\n60")
    page.keyboard.press("Tab")
    expect(page.locator("#predictions th")).to_have_text(["row", "prediction", "survival at 10", "survival at 60"])
