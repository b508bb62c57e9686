"""The upload page says which model predicts, and gives predictions that can be matched with their rows."""

import math
import re

import pytest
from playwright.sync_api import expect

from tests.service.samples import answer
from tests.service.server.pages.uploading import (
    begin,
    choose,
    fitted,
    press,
    saved_predictions,
    shown_model,
    start_fit,
    unfold,
    workbook,
)

pytestmark = pytest.mark.external


def test_predictions_follow_the_lambda_in_the_report_and_say_so(page, server):
    model, in_use = fitted(page, server), page.locator("#predict .in-use")
    expect(in_use).to_contain_text("y in data.csv")
    page.get_by_label("Prediction interval").select_option("90%")
    choose(page, "New rows", b"x\n2\n")

    def check(lambda_, **point):
        assert float(re.search(r"λ = ([\d.e-]*\d)", in_use.text_content())[1]) == pytest.approx(lambda_, rel=0.01)
        asked = {"model_id": model["model_id"], "X": [[2]], **point}
        assert [float(saved_predictions(page)[1][2])] == answer(server.client.post("/predict", json=asked))[
            "predictions"
        ]

    page.frame_locator("iframe").get_by_role("button", name="1se").press("Enter")
    expect(in_use).to_contain_text("which you chose in the report")
    expect(page.get_by_label("Prediction interval")).to_be_disabled()
    check(model["cv"]["lambda_1se"], select="1se")
    press(page, "Use its own λ")
    expect(in_use).not_to_contain_text("which you chose")
    check(model["lambda"])
    expect(page.locator("#predictions th").last).to_have_text("upper")


def test_the_download_has_row_numbers_and_the_users_own_columns(page, server):
    fitted(page, server)
    choose(page, "New rows", b'id,row,prediction,x\n007,"two\n""lines""",old,1\n008,=1+1,old,2\n')
    assert [row[:-1] for row in saved_predictions(page)] == [
        ["row_", "id", "row", "x"],
        ["1", "007", 'two\n"lines"', "1"],
        ["2", "008", "'=1+1", "2"],
    ]
    unfold(page, "#kept")
    press(page, "None")
    page.get_by_role("checkbox", name="id").check()
    expect(page.locator("#kept summary")).to_contain_text("“id”")
    assert saved_predictions(page)[0] == ["row", "id", "prediction"]


def test_new_rows_have_errors_and_options_of_their_own(page, server):
    fitted(page, server)
    choose(page, "New rows", workbook(), "rows.xlsx")
    press(page, "Go to “Workbook's sheet”")
    page.keyboard.type("north\n")
    expect(page.locator("#predictions")).to_contain_text("12 predictions")


def test_a_text_target_gives_odds_ratios_and_labels(page, server):
    rows = "".join(f"{at % 10},{'yes' if at % 10 + at % 7 > 7 else '=no'}\n" for at in range(70))
    begin(page, server, f"dose,cured\n{rows}".encode())
    start_fit(page, "cured")
    model, report = shown_model(page, server), page.frame_locator("iframe")
    ratio = math.exp(model["coefficients"]["dose"])
    expect(report.locator("tbody td").nth(1)).to_have_text(f"{ratio:.4g}")
    expect(report.locator("#calibration svg")).to_be_visible()
    expect(page.get_by_label("Prediction interval")).to_be_hidden()
    choose(page, "New rows", b"dose\n0\n9\n")
    expect(page.locator("#predictions tbody tr").last).to_contain_text("yes")
    assert [row[3] for row in saved_predictions(page)] == ["label", "'=no", "yes"]


def test_survival_asks_for_its_events_and_its_times(page, server):
    rows = "".join(f"{at},{90 - at + at % 7},{at % 3 > 0}\n" for at in range(60))
    begin(page, server, f"age,days,died\n{rows}".encode())
    page.get_by_label("Kind of target").select_option(value="cox")
    page.get_by_label("Whether the event came").select_option(value="died")
    start_fit(page, "days")
    assert shown_model(page, server)["family"] == "cox"
    choose(page, "New rows", b"age\n30\n")
    page.get_by_label("Survival at these times").fill("10, 60")
    page.keyboard.press("Enter")
    expect(page.locator("#predictions th")).to_have_text(
        ["row", "age", "prediction", "survival at 10", "survival at 60"]
    )
