"""The register of a large installation."""

from functools import partial

from tests.bench.rig import report, serving, timed

PATHS = ("/register/", "/register/export.csv", "/register/export.xlsx")


def measure(cluster):
    (_, few), (seconds, many) = (_exported(cluster, count) for count in (1_000, 100_000))
    figures = f"{many:.0f} MB against {few:.0f} MB: {many / few:.2f} times. "
    figures += "The page took {:.1f} s, CSV {:.0f} s and XLSX {:.0f} s".format(*seconds)
    report("Peak memory, exporting 100,000 rows against 1,000", figures, "1.25", many <= 1.25 * few)


def _exported(cluster, count):
    with serving(cluster) as rig:
        rig.script("reviews", count)
        browser = rig.browser(rig.script("admin_session"))
        return [timed(partial(browser.fetch, path)) for path in PATHS], rig.megabytes("VmHWM")
