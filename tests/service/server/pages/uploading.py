"""What a person does on the upload page."""

import io

import xlsxwriter
from playwright.sync_api import expect

from tests.service.samples import answer
from tests.service.server.pages.samples import csv_rows, downloaded, table


def button(page, name):
    return page.get_by_role("button", name=name)


def press(page, name):
    """With the keyboard, once the button can be pressed."""
    expect(button(page, name)).to_be_enabled()
    button(page, name).press("Enter")


def unfold(page, section):
    page.locator(f"{section} summary").press("Enter")


def choose(page, label, content, name="data.csv"):
    page.get_by_label(label, exact=True).set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})


def begin(page, server, content):
    """Open the page, and give it a file."""
    page.goto(server.url)
    choose(page, "Your data", content)


def start_fit(page, target):
    page.get_by_label("Column to predict").select_option(value=target)
    press(page, "Fit the model")


def shown_model(page, server):
    """The document of the model whose report the page shows."""
    expect(page.frame_locator("iframe").locator("h1")).to_be_visible()
    return answer(server.client.get(f"/models/{page.url.partition('#model=')[2]}"))


def fitted(page, server, target="y", names=("x",)):
    """Open the page and fit a small table."""
    begin(page, server, table(list(names), target))
    start_fit(page, target)
    return shown_model(page, server)


def stored(server, target):
    """The ids of the models that predict a column, newest first."""
    return [model["model_id"] for model in answer(server.client.get("/models", params={"target": target}))["models"]]


def saved_predictions(page):
    return csv_rows(downloaded(page, button(page, "Download the predictions")))


def workbook():
    """Two sheets with the columns x and y, of 12 rows and of 14."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        for name, rows in (("north", 12), ("south", 14)):
            sheet = book.add_worksheet(name)
            sheet.write_column(0, 0, ["x", *range(rows)])
            sheet.write_column(0, 1, ["y", *range(rows)])
    return content.getvalue()
