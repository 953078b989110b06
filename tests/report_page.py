"""A report in the browser, read as a person would."""

import csv
from decimal import Decimal

A4_INSIDE_MARGINS = 703

_STICKING_OUT = """() => [...document.querySelectorAll("table, svg text, strong, select")]
  .filter((node) => {
    const own = node.getBoundingClientRect();
    const room = node.closest(".part, section, form").getBoundingClientRect();
    return own.width && (own.right > room.right + 1 || own.left < room.left - 1);
  }).map((node) => node.textContent.slice(0, 60))"""


class Report:
    def __init__(self, page, file):
        self.page, self.file = page, file
        self.faults = faults = []
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
        page.goto(file.as_uri())

    @classmethod
    def of(cls, project, page, *options):
        project.succeed("report", "--output", file := project.folder / "out.html", *options)
        return cls(page, file)

    def choose(self, **filters):
        for name, value in filters.items():
            self.page.select_option(f"select#{name}", value)

    def saved(self, name):
        with self.page.expect_download() as download:
            self.page.locator(f"#{name}").get_by_text("Save CSV").dispatch_event("click")
        with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def unfold(self):
        self.page.evaluate("""() => document.querySelectorAll("button").forEach(
            (each) => /Show (all|figures)/.test(each.textContent) && each.click())""")

    def clipped(self, width):
        """What does not fit at this width."""
        self.page.set_viewport_size({"width": width, "height": 740})
        self.page.evaluate("() => new Promise((drawn) => requestAnimationFrame(drawn))")
        is_wider = self.page.evaluate("() => document.documentElement.scrollWidth") > width
        return self.page.evaluate(_STICKING_OUT) + ["the page"] * is_wider


def numbers(rows, *names):
    return [tuple(Decimal(row[name]) for name in names) for row in rows if row[names[0]]]
