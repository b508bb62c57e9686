"""The upload page shows what it read, and leads to the options that change it."""

import pytest
from playwright.sync_api import expect

from tests.service.server.pages.samples import table
from tests.service.server.pages.uploading import begin, button, choose, press, shown_model, start_fit, unfold, workbook

pytestmark = pytest.mark.external


def lines(header, cell):
    return "\n".join([header, *(f"{cell(row)};{row}" for row in range(1, 13))]).encode()


def test_it_shows_the_first_rows_the_notation_and_each_columns_range(page, server):
    begin(
        page,
        server,
        lines("day;dose;at;y", lambda row: f"{row + 10}/03/2020;{f'1.00{row % 10},5' * (row > 1)};{row}:30"),
    )
    expect(page.locator("#preview")).to_contain_text("decimal comma · dates written as day, month, year")
    expect(page.locator("#preview tbody tr").nth(1).locator("td")).to_have_text(
        ["2", "2020-03-12", "1002.5", "02:30:00", "2"]
    )
    expect(page.locator("#columns summary")).to_contain_text("1 with missing values")
    expect(page.locator("#columns tbody tr").nth(1)).to_contain_text("Numbers from 1000.5 to 1009.5 · 1 missing")


def test_closed_sections_say_what_is_set_and_another_file_starts_afresh(page, server):
    content = lines("x;z;y", lambda row: f"{row if row > 3 else ''};{row % 5}")
    begin(page, server, content)
    for section in ("#columns", "#more", "#fit .reading"):
        unfold(page, section)
    page.get_by_label("Missing values").select_option("Leave their rows out")
    page.get_by_label("Use of z").select_option("Leave out")
    page.get_by_label("Choose λ by").select_option("BIC")
    page.locator("#fit").get_by_label("Decimal mark").select_option(",")
    summaries = page.locator("#fit .set")
    columns = (
        "1 with missing values · Missing values: Leave their rows out · at most 9 of 12 rows remain · Leave out: “z”"
    )
    expect(summaries).to_have_text(["Decimal mark: Comma: 1.234,5", columns, "Choose λ by: BIC"])

    choose(page, "Your data", content, "next.csv")
    expect(summaries).to_have_text(["", "1 with missing values", ""])
    start_fit(page, "y")
    assert shown_model(page, server)["provenance"]["options"] == {"target": "y"}


def test_several_missing_values_can_be_typed_on_one_line(page, server):
    begin(page, server, lines("x;y", lambda row: {3: -200, 4: -999}.get(row, row)))
    press(page, "Go to “Also means missing”")
    for typed, values in {
        "-200 -999": "“-200”, “-999”",
        '"not known, yet"; −200,5': "“not known, yet”, “-200,5”",
        "-200,-999\nn/a": "“-200”, “-999”, “n/a”",
        "-200, -999": "“-200”, “-999”",
    }.items():
        page.locator("#fit [name=na_values]").fill(typed)
        page.keyboard.press("Tab")
        expect(page.locator("#fit .reading .set")).to_have_text(f"Also means missing: {values}")
    start_fit(page, "y")
    assert shown_model(page, server)["inputs"]["columns"][0]["mean"] == pytest.approx(7.1)


def test_enter_in_the_sheet_field_shows_the_sheet_and_fits_nothing(page, server):
    jobs = []
    page.on("request", lambda request: request.url.endswith("/jobs") and jobs.append(request))
    begin(page, server, workbook())
    press(page, "Go to “Workbook's sheet”")
    page.keyboard.type("north\n")
    page.get_by_label("Column to predict").select_option("y")
    sheet = page.locator("#fit [name=sheet]")
    sheet.fill("west")
    sheet.press("Enter")
    expect(page.locator("#fit .problem")).to_contain_text("“Workbook's sheet”: there is no sheet 'west'")
    expect(button(page, "Fit the model")).to_be_hidden()
    sheet.fill("South")
    sheet.press("Enter")
    expect(page.locator("#preview")).to_contain_text("14 rows and 2 columns · sheet “south”")
    expect(sheet).to_be_focused()
    assert not jobs
    press(page, "Fit the model")
    assert shown_model(page, server)["n_samples"] == 14


def test_a_short_name_is_found_among_thousands(page, server):
    begin(page, server, table([*(f"gy{at}" for at in range(2000)), "y2", "Y"], rows=12))
    page.get_by_label("Search for the target").fill("y")
    target = page.get_by_label("Column to predict")
    expect(target).to_have_value("y")
    assert target.locator("option").all_text_contents()[1:5] == ["y", "Y", "y2", "gy0"]
    unfold(page, "#columns")
    page.locator("#columns").get_by_label("Find a column").fill("y")
    expect(page.locator("#columns tbody th").first).to_have_text("y")


@pytest.mark.parametrize(
    ("content", "advice", "label", "value", "mean"),
    [
        (lines("x;y", lambda row: f"{row},000"), "“Point: 1,234.5” or “Comma: 1.234,5”", "Decimal mark", ",", 6.5),
        (
            lines("x;y", lambda row: f"{row:02}/01/1970"),
            "to “Day, month, year” or “Month,",
            "Order of dates",
            "dmy",
            5.5,
        ),
        (
            lines("x;y", lambda row: "`sheet`" if row == 6 else row),
            "'`sheet`' is not a number; correct it, or list it in “Also means missing” if it means missing, "
            "or set the column to “As categories” or “Leave out”",
            "Also means missing",
            "`sheet`",
            72 / 11,
        ),
        (lines("0.5;0", lambda row: row + 0.5), "set “First row” to “Data” to name", "First row", "false", 6.5),
    ],
    ids=["decimal", "date_order", "na_values", "header"],
)
def test_a_problem_is_in_view_and_in_the_pages_words_and_leads_to_its_control(
    page, server, content, advice, label, value, mean
):
    page.set_viewport_size({"width": 390, "height": 500})
    target = "x1" if label == "First row" else "y"
    begin(page, server, content)
    if label != "First row":  # this one stops the preview; the others, only the fit
        start_fit(page, target)
    problem = page.locator("#fit .problem:visible")
    expect(problem).to_contain_text(advice)
    expect(problem).to_be_in_viewport(ratio=0.99)
    press(page, f"Go to “{label}”")
    control = page.locator("#fit [name]:focus")
    if label == "Also means missing":
        control.fill(value)
        page.keyboard.press("Tab")
    else:
        control.select_option(value)
    start_fit(page, target)
    assert shown_model(page, server)["inputs"]["columns"][0]["mean"] == pytest.approx(mean)
