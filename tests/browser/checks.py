from axe_playwright_python.sync_playwright import Axe

WCAG = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]


def faults_on(page):
    """Give what axe finds, and whether the page scrolls sideways."""
    options = {"runOnly": WCAG, "resultTypes": ["violations"], "iframes": False}
    found = Axe().run(page, options=options).response["violations"]
    faults = [(each["id"], node["html"][:120]) for each in found for node in each["nodes"]]
    width = page.evaluate("document.documentElement.scrollWidth")
    return faults + [("too wide", width)] * (width > page.viewport_size["width"])


def assert_usable(page, url):
    page.goto(url)
    assert faults_on(page) == [], url
