"""The core of each page in Firefox. Playwright can drive only its own build of that, so Selenium drives Debian's."""

import shutil
from base64 import b64decode

import pytest
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Firefox, FirefoxOptions, FirefoxService, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from tests.service.harness import wait_for
from tests.service.samples import answer, fit, regression
from tests.service.server.pages.reading import printed_words
from tests.service.server.pages.samples import HOSTILE, csv_rows, table

pytestmark = pytest.mark.external


class Window:
    """Finds elements by CSS selector, and waits for them."""

    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads
        self.until = WebDriverWait(driver, 60, 0.05, [StaleElementReferenceException]).until

    def find(self, selector, text=""):
        """The first that is on show and holds the text."""
        return self.until(lambda _: next((one for one in self.shown(selector) if text in one.text), None), selector)

    def shown(self, selector):
        return (one for one in self.driver.find_elements(By.CSS_SELECTOR, selector) if one.is_displayed())

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((one) => one.textContent)"
        return self.driver.execute_script(script, selector)

    def choose(self, label, file):
        self.driver.find_element(By.CSS_SELECTOR, f"[type=file][aria-label='{label}']").send_keys(str(file))

    def download(self, button, name):
        """The rows of the CSV file that a button saves."""
        self.find("button", button).send_keys(Keys.ENTER)
        file = self.downloads / name
        wait_for(lambda: file.exists() and file.stat().st_size and not any(self.downloads.glob("*.part")))
        return csv_rows(file)


@pytest.fixture(scope="module")
def window(tmp_path_factory):
    program, driver_program = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    assert program, "these tests need firefox-esr on PATH"
    assert driver_program, "these tests need geckodriver on PATH"
    downloads, options = tmp_path_factory.mktemp("downloads"), FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)  # the folder below
    options.set_preference("browser.download.dir", str(downloads))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    with Firefox(options, FirefoxService(driver_program)) as driver:
        driver.set_window_size(1366, 900)
        yield Window(driver, downloads)


def test_a_saved_report_slides_names_its_lines_sorts_searches_and_prints(window, client, tmp_path):
    model = fit(client, regression(60, 40), lambdas=[2, 1, 0.1, 0.05], select="min", max_features=38, l1_ratio=0.2)
    kept, driver = model["coefficients"], window.driver
    driver.get(f"{client.base_url}/models/{model['model_id']}/report")
    (saved := tmp_path / "saved.html").write_text(f"<!doctype html>{driver.page_source}")
    driver.get(saved.as_uri())
    assert len(window.texts("#bars li")) == 20

    window.find("#lambda").send_keys(Keys.HOME)
    window.find("#readout", f"λ = 2 keeps {model['path']['n_nonzero'][0]} features")
    assert len(list(window.shown("#bars li"))) == model["path"]["n_nonzero"][0]

    panel = window.find(".wide .panel")
    driver.execute_script("arguments[0].scrollIntoView()", panel)
    corner = int(panel.size["width"] / 2 - 2), int(-0.45 * panel.size["height"])  # where the highest line ends
    ActionChains(driver).move_to_element_with_offset(panel, *corner).perform()
    window.find(".wide .panel p", "x0")

    window.find("thead button", "Coefficient").click()
    assert window.texts("tbody th") == sorted(kept, key=kept.get, reverse=True)[:25]
    assert len(kept) > 25
    assert kept.keys() <= printed_words(b64decode(driver.print_page()))
    assert len(window.download("Download CSV", "coefficients.csv")) == len(kept) + 2

    dropped = max(set(model["feature_names"]) - kept.keys())
    window.find("#find").send_keys(dropped)
    window.find("#absent", f"with a coefficient of 0: {dropped}")


def test_the_upload_page_fits_shows_the_report_and_predicts(window, server, tmp_path):
    driver, names = window.driver, HOSTILE[:4]
    (file := tmp_path / "rows.csv").write_bytes(table(names))
    driver.get(server.url)
    window.choose("Your data", file)
    window.until(lambda _: window.texts("[name=target] [value=y]"))
    Select(window.find("[name=target]")).select_by_value("y")
    window.find("button", "Fit the model").send_keys(Keys.ENTER)

    frame = window.find("iframe")
    driver.switch_to.frame(frame)
    window.find("#bars li")
    assert window.texts("tbody th") == names
    height = window.find("body").size["height"]
    driver.switch_to.default_content()
    window.until(lambda _: frame.size["height"] >= height)

    window.choose("New rows", file)
    header, *rows = window.download("Download the predictions", "predictions.csv")
    model_id = driver.current_url.partition("#model=")[2]
    expected = answer(server.client.post("/predict", files={"file": file.read_bytes()}, data={"model_id": model_id}))
    assert [float(row[header.index("prediction")]) for row in rows] == pytest.approx(expected["predictions"])
