"""Drives the system's Chromium, which can reach nothing but loopback."""

import contextlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from typing import Any

from selenium.webdriver.chrome.options import Options
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.chrome.webdriver import WebDriver
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait

SECONDS_TO_WAIT = 60


class Browser:
    def __init__(self, driver: WebDriver) -> None:
        self.driver: Any = driver
        self._requests: list[dict[str, Any]] = []

    def all(self, selector: str) -> list[WebElement]:
        return list(self.driver.find_elements("css selector", selector))

    def one(self, selector: str) -> WebElement:
        """The last that matches, once there is one."""
        found: list[WebElement] = self.wait_for(lambda: self.all(selector), selector)
        return found[-1]

    def texts(self, selector: str) -> list[str]:
        return list(self.evaluate(f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)"))

    def evaluate(self, expression: str) -> Any:
        return self.driver.execute_script(f"return {expression}")

    def wait_for(self, condition: Callable[[], object], what: str) -> Any:
        """Gives the condition's first true value."""
        waiting = WebDriverWait(self.driver, SECONDS_TO_WAIT, 0.02)
        return waiting.until(lambda _: condition(), f"waited for {what}")

    def press(self, *keys: str) -> None:
        self.driver.switch_to.active_element.send_keys(*keys)

    def devtools(self, command: str, **parameters: object) -> Any:
        return self.driver.execute_cdp_cmd(command, parameters)

    def emulate(self, width: int, height: int, scheme: str) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 500}
        self.devtools("Emulation.setDeviceMetricsOverride", **size)
        self.devtools(
            "Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}]
        )

    def requests(self) -> list[dict[str, Any]]:
        """All that pages have sent so far, each with its `url`, and any `postData`."""
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        self._requests += [
            e["params"]["request"] for e in events if e["method"] == "Network.requestWillBeSent"
        ]
        return self._requests

    def complaints(self) -> list[str]:
        """New exceptions, and what a policy has blocked. Failed requests are left out."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]


@contextlib.contextmanager
def running_browser() -> Iterator[Browser]:
    # With both programs named, Selenium does not run its manager, which would download and report.
    os.environ.update(SE_OFFLINE="true", SE_AVOID_STATS="true")
    chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
    assert chromium and chromedriver, "install chromium and chromium-driver"
    options = Options()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING", "performance": "ALL"})
    for flag in [
        "--headless",
        "--disable-gpu",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
        "--disable-component-update",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        # Chromium's sandbox does not support root, as which containers run.
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ]:
        options.add_argument(flag)
    with WebDriver(options, Service(chromedriver)) as driver:
        yield Browser(driver)
