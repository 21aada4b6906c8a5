"""Uses ckserve's chat page in Chromium. The models are tiny ones with fixed answers."""

import argparse
import contextlib
import json
import re
import tempfile
from pathlib import Path
from typing import Any

from browser import Browser, running_browser
from running_nginx import running_nginx
from running_server import CKSERVE, running_server
from scripted_model import ENDLESS, write_scripted_model
from selenium.webdriver.common.keys import Keys

KEY = "a-key-for-this-check"
REASONING = "The user wants a loop, so I show one."
CODE = """for name in ["<b>Ada</b>", "Grace"]:
    print(f"**Hello**, {name}, and welcome to a line that is too long for a phone")"""
MARKDOWN = f"""## Loops

A `for` loop takes **each item** in *turn*, so 2 * 3 * 4 and snake_case_names stay.

```python
{CODE}
```

1. Name the list
   - or a range

3. Indent the body

> Flat is better.

| Kind | Ends when |
|---|---|
| `while` | a \\| b is false |"""
MARKUP = """<script>document.title = 1</script><img src=/x onerror="document.title = 2"> &amp; </div>
[a link](javascript:document.title=3) ![a picture](/y) <style>* {color: red}</style> é中🙂"""
ANSWERS = {"?": "Hello there.", "!": f"<think>\n{REASONING}\n</think>\n\n{MARKDOWN}", ";": MARKUP}
ANSWERS[":"] = (
    "<think><img src=/z></think># <i>a</i>\n- **<u>b</u>**\n\n```<a href=x>\n</code></pre><p>c\n```"
)
ODD_NAME = "<i>small<i>"
# A button says "Copied" only for a moment, which a busy machine could miss.
RECORD_LABELS = """const [button] = arguments, labels = window.shownLabels = [];
new MutationObserver(() => labels.push(button.textContent)).observe(button, {childList: true});"""


class Page:
    def __init__(self, stack: contextlib.ExitStack, program: Path, screenshots: Path | None) -> None:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        main = write_scripted_model(folder / "scripted", ANSWERS)
        small = write_scripted_model(folder / "small", {"?": "I am the small one."}, window=100)
        arguments = [main, f"{ODD_NAME}={small}", "--random-weights=1", "--threads=1"]
        self.url = stack.enter_context(running_server(*arguments, program=program)).url
        self.url_with_key = stack.enter_context(
            running_server(*arguments, "--api-key", KEY, program=program)
        ).url
        self.browser = stack.enter_context(running_browser())
        self.screenshots = screenshots

    def open(self) -> None:
        self.browser.emulate(1100, 860, "light")
        self.browser.driver.get(self.url)
        self.browser.one("#model option")

    def wait_for_end(self) -> None:
        self.browser.one("#send:not([hidden])")

    def ask(self, text: str) -> None:
        self.browser.one("#message").send_keys(text, Keys.ENTER)
        self.wait_for_end()

    def begin_endless_answer(self) -> None:
        self.browser.one("#message").send_keys(ENDLESS, Keys.ENTER)
        self.browser.one("[aria-busy=true] .content p")

    def wait_for_more_text(self) -> None:
        so_far = self.browser.texts(".content")
        self.browser.wait_for(lambda: self.browser.texts(".content") != so_far, "more text")

    def copied_by(self, button: str) -> str:
        self.browser.devtools(
            "Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"]
        )
        element = self.browser.one(button)
        self.browser.driver.execute_script(RECORD_LABELS, element)
        element.click()
        self.browser.wait_for(lambda: "Copied" in self.browser.evaluate("window.shownLabels"), "the copy")
        return str(self.browser.evaluate("navigator.clipboard.readText()"))

    def draft(self) -> str:
        return str(self.browser.one("#message").get_property("value"))

    def last_chat(self) -> list[tuple[str, str]]:
        sent = json.loads([each for each in self.browser.requests() if "postData" in each][-1]["postData"])
        return [(message["role"], message["content"]) for message in sent["messages"]]

    def photograph(self, name: str) -> None:
        if self.screenshots:
            self.browser.driver.save_screenshot(self.screenshots / f"{name}.png")


def it_chats_with_history_a_system_prompt_and_figures(page: Page, browser: Browser) -> None:
    page.photograph("empty")
    browser.press(Keys.ENTER, "One", Keys.SHIFT, Keys.ENTER, Keys.NULL, "two?", Keys.ENTER)
    page.wait_for_end()
    assert browser.texts(".content") == ["Hello there."] and page.draft() == ""
    assert re.fullmatch(r"\d+ tokens · [\d.]+ tokens/s", browser.one(".figures").text)
    browser.one("#show-system").click()
    browser.press("Be brief.")
    page.ask("Three?")
    turn = [("user", "One\ntwo?"), ("assistant", "Hello there.")]
    assert page.last_chat() == [("system", "Be brief."), *turn, ("user", "Three?")]
    page.photograph("system")
    browser.one("#new-chat").click()
    page.ask("Four?")
    assert (
        page.last_chat() == [("system", "Be brief."), ("user", "Four?")] and len(browser.all("article")) == 2
    )


def it_streams_and_stops(page: Page, browser: Browser) -> None:
    for control, key in [("#stop", Keys.SPACE), ("#message", Keys.ESCAPE)]:
        page.begin_endless_answer()
        page.wait_for_more_text()
        assert re.search(r"[\d.]+ tokens/s", browser.texts(".figures")[-1])
        page.photograph("streaming")
        browser.one(control).send_keys(key)
        page.wait_for_end()
        assert browser.one(".figures").text.endswith("stopped") and browser.texts("#error") == [""]
        assert browser.evaluate("document.activeElement.id") == "message"
    assert re.fullmatch("z+", page.last_chat()[1][1])
    page.begin_endless_answer()
    browser.one("#new-chat").click()
    page.wait_for_end()
    page.ask("Again?")
    assert page.last_chat() == [("user", "Again?")] and browser.texts(".content") == ["Hello there."]


def reasoning_is_folded_and_markdown_is_drawn(page: Page, browser: Browser) -> None:
    page.ask("Show me a loop!")
    assert not browser.one(".reasoning").is_displayed()
    browser.one("summary").send_keys(Keys.ENTER)
    assert browser.one(".reasoning").text == REASONING
    for selector, texts in {
        "h4": ["Loops"],
        "> p": ["A for loop takes each item in turn, so 2 * 3 * 4 and snake_case_names stay."],
        "strong": ["each item"],
        "em": ["turn"],
        "pre code": [CODE],
        "ol ul li": ["or a range"],
        "li[value='3']": ["Indent the body"],
        "blockquote": ["Flat is better."],
        "td": ["while", "a | b is false"],
    }.items():
        assert browser.texts(f".content {selector}") == texts, selector
    assert page.copied_by(".code .copy") == CODE and page.copied_by(".foot .copy") == MARKDOWN


def markup_stays_text_wherever_it_comes_from(page: Page, browser: Browser) -> None:
    page.ask("<b>bold</b>;")
    assert browser.texts(".user") == ["<b>bold</b>;"] and browser.texts(".content") == [MARKUP]
    page.ask("And within Markdown:")
    assert browser.texts(".reasoning")[-1] == "<img src=/z>"
    assert browser.texts(".content :is(h3, strong, span, pre)") == [
        "<i>a</i>",
        "<u>b</u>",
        "<a href=x>",
        "</code></pre><p>c",
    ]
    assert browser.texts("option") == ["scripted", ODD_NAME]
    assert not browser.all(":is(header, main, footer) :is(script, img, style, a, b, i, u)")
    assert browser.driver.title == "ckernel"
    page.photograph("markup")


def the_model_can_be_chosen_and_a_refusal_loses_nothing(page: Page, browser: Browser) -> None:
    browser.one("option").click()
    page.ask("Who?")
    assert browser.texts(".content") == ["I am the small one."]
    text = "This is too long for it. " * 6 + "Is it?"
    page.ask(text)
    assert (
        "100 tokens" in browser.one("[role=alert]").text
        and page.draft() == text
        and len(browser.all("article")) == 2
    )
    page.photograph("error")
    browser.all("option")[0].click()
    page.ask("")
    assert page.last_chat()[1:] == [("assistant", "I am the small one."), ("user", text)]
    assert browser.texts("#error") == [""]


def it_asks_for_the_key_and_stores_it_nowhere(page: Page, browser: Browser) -> None:
    browser.driver.get(page.url_with_key)
    browser.one("dialog[open]")
    page.photograph("key")
    browser.press(Keys.ESCAPE)
    browser.wait_for(lambda: "needs an API key" in browser.one("#error").text, "the error")
    browser.one("#message").send_keys("Hello?", Keys.ENTER)
    browser.one("dialog[open] input").send_keys("wrong", Keys.ENTER)
    browser.wait_for(lambda: "refused" in browser.one("#key-label").text, "a second question")
    browser.one("dialog[open] input").send_keys(f" {KEY} ", Keys.ENTER)
    page.wait_for_end()
    assert browser.texts(".content") == ["Hello there."]
    assert browser.evaluate("[localStorage.length, sessionStorage.length, document.cookie]") == [0, 0, ""]
    assert not any(KEY in request["url"] for request in browser.requests())


def it_works_under_a_prefix_and_outlives_its_server(page: Page, browser: Browser) -> None:
    with running_nginx([page.url, page.url], "/llm") as proxy:
        browser.driver.get(proxy.url)
        page.ask("Hello?")
        assert browser.requests()[-1]["url"] == f"{proxy.url}/v1/chat/completions"
        page.begin_endless_answer()
    page.wait_for_end()
    assert "connection was lost" in browser.one("#error").text and browser.texts(".content")[-1].startswith(
        "z"
    )
    page.ask("Still there?")
    assert "cannot be reached" in browser.one("#error").text and page.draft() == "Still there?"


def contrast(colours: list[str]) -> float:
    """As WCAG defines it, of two colours such as rgb(1, 2, 3)."""

    def luminance(colour: str) -> float:
        shares = [int(part) / 255 for part in re.findall(r"\d+", colour)]
        linear = [x / 12.92 if x <= 0.04045 else ((x + 0.055) / 1.055) ** 2.4 for x in shares]
        return float(0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2])

    dark, light = sorted(map(luminance, colours))
    return (light + 0.05) / (dark + 0.05)


def it_fits_a_phone_and_is_legible_light_and_dark(page: Page, browser: Browser) -> None:
    page.ask("Show me a loop!")
    browser.one("summary").click()
    grounds = set()
    for scheme in ("light", "dark"):
        for width, height in [(1100, 860), (320, 640)]:
            browser.emulate(width, height, scheme)
            page.photograph(f"{scheme}-{width}")
            for part in ("html", "header", "main", "footer"):
                assert browser.evaluate(f"document.querySelector('{part}').scrollWidth") <= width, part
            assert browser.evaluate("document.documentElement.scrollHeight") <= height
        for text, ground in [
            (".content", "body"),
            (".figures", "body"),
            (".code span", ".code"),
            ("#send", "#send"),
        ]:
            colours = [browser.one(text).value_of_css_property("color")]
            colours.append(browser.one(ground).value_of_css_property("background-color"))
            assert contrast(colours) >= 4.5, (scheme, text)
        grounds.add(browser.one("body").value_of_css_property("background-color"))
    assert len(grounds) == 2


def keys_reach_every_control_and_a_screen_reader_can_name_it(page: Page, browser: Browser) -> None:
    page.ask("Show me a loop!")
    assert browser.texts("[role=status]")[0].startswith("Loops")
    names: list[Any] = []
    browser.evaluate("document.getElementById('model').focus()")
    while not names or names[-1] != "Send":
        names.append(browser.driver.switch_to.active_element.accessible_name)
        assert len(names) < 20, names
        browser.press(Keys.TAB)
    wanted = [
        "Model",
        "System",
        "New chat",
        "Reasoning",
        "Copy the code",
        "Copy the answer",
        "Message",
        "Send",
    ]
    assert [name for name in names if name in wanted] == wanted and all(names), names


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ckserve", type=Path, default=CKSERVE)
    parser.add_argument("--screenshots", type=Path, help="a folder to write some into")
    arguments = parser.parse_args()
    if arguments.screenshots:
        arguments.screenshots.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        page = Page(stack, arguments.ckserve, arguments.screenshots)
        for check in (
            it_chats_with_history_a_system_prompt_and_figures,
            it_streams_and_stops,
            reasoning_is_folded_and_markdown_is_drawn,
            markup_stays_text_wherever_it_comes_from,
            the_model_can_be_chosen_and_a_refusal_loses_nothing,
            it_asks_for_the_key_and_stores_it_nowhere,
            it_works_under_a_prefix_and_outlives_its_server,
            it_fits_a_phone_and_is_legible_light_and_dark,
            keys_reach_every_control_and_a_screen_reader_can_name_it,
        ):
            page.open()
            check(page, page.browser)
            complaints = page.browser.complaints()
            assert not complaints, complaints
            print("ok:", check.__name__.replace("_", " "), flush=True)
        own = re.compile(r"data:.*|http://127\.0\.0\.1:\d+(/llm)?/?(v1/models|v1/chat/completions)?")
        others = [each["url"] for each in page.browser.requests() if not own.fullmatch(each["url"])]
        assert not others, others
        print("ok: it asked for nothing but itself and the API")


if __name__ == "__main__":
    main()
