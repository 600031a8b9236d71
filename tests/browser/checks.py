from axe_playwright_python.sync_playwright import Axe


def assert_usable(page, url):
    """The page has no accessibility violation that axe can find, and does not scroll sideways."""
    page.goto(url)
    results = Axe().run(page)
    assert results.violations_count == 0, f"{url}: {results.generate_report()}"
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], url
