"""Put the sentences, the figures, the script and the styles into one file."""

import re
from datetime import date, timedelta
from importlib.resources import files

import jinja2
import msgspec
import polars as pl
from markupsafe import Markup, escape

from ebbline.report.answer import about_churn, about_sales
from ebbline.report.churn import Churn, churn_of
from ebbline.report.cohorts import cohort_figures
from ebbline.report.health import Health
from ebbline.report.period import Period, Span, period_of
from ebbline.report.retention import activity_figures, retention_figures
from ebbline.report.shop import shop_of
from ebbline.report.views import Offer, day_number
from platform_assets.day_states import DayStates
from platform_assets.project import Project
from spark_jobs.days import describe
from spark_jobs.kernels.changes import TRAILING_DAYS

_IMPORT = re.compile(r'(?m)^import [^;]* from "\./(\w+\.js)";\n')


def render(project: Project, first: date = date.min, last: date = date.max) -> str:
    project.require_scrubbed()
    period = period_of(project, Span(first, last))
    states = DayStates(project, news={})
    short_events, short_orders = states.short_days("events"), states.short_days("orders")
    churn, shop = churn_of(project, period, short_events), shop_of(project, period, short_orders)
    offer = _offer(project, period, churn)
    figures = {
        "first": day_number(period.first),
        "last": day_number(period.last),
        "choices": offer.choices,
        "churn": churn and churn.figures(offer),
        "retention": retention_figures(project, period, offer),
        "activity": activity_figures(project, period, offer),
        "cohorts": cohort_figures(project, period, offer),
        "shop": shop and shop.figures(offer),
        "lacking_an_app": list(map(day_number, _days_lacking_an_app(project))),
        "short_events": list(map(day_number, short_events)),
        "short_orders": list(map(day_number, short_orders)),
    }
    # With no "<" left in it, no value can end the script element that holds it.
    data = msgspec.json.encode(figures).decode().replace("<", "\\u003c")
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
    templates.filters |= {"days": describe, "unbroken": _with_days_unbroken}
    return templates.get_template("report.html").render(
        period=period,
        settings=project.settings,
        answers=[*about_churn(project, period, churn), *([about_sales(shop)] if shop else [])],
        health=Health(project, period, states),
        cuts=offer.cuts,
        data=Markup(data),
        script=Markup("\n".join(_modules("main.js", {}).values())),
    )


def _offer(project: Project, period: Period, churn: Churn | None) -> Offer:
    offer, census = Offer(), project.lake.ledger("events").census
    users = [each for day in period if day in census for each in census[day].users.items()]
    losses = churn.losses if churn else []
    apps = pl.DataFrame(users, {"app": pl.String, "users": pl.Int64}, orient="row")
    offer.choose("app", apps, kept={each.app for each in losses})
    if churn:
        unusual = {each.cell for each in losses if each.dimension == "platform"}
        offer.choose("platform", churn.platforms, kept=unusual)
    return offer


def _days_lacking_an_app(project: Project) -> list[date]:
    """On those, a sum over apps would show a false fall."""
    active = project.active_apps() if project.settings.events else {}

    def lacks_an_app(day: date) -> bool:
        """One that has been gone for weeks is retired, and no longer bends the line."""
        earlier = (active.get(day - timedelta(n + 1), set()) for n in range(TRAILING_DAYS))
        return not all(apps <= active[day] for apps in earlier)

    return list(filter(lacks_an_app, active))


def _modules(name: str, found: dict[str, str]) -> dict[str, str]:
    """A module's text after that of its imports. One file cannot import, so they share a scope."""
    if name not in found:
        text = (files(__package__) / "script" / name).read_text("utf-8")
        for imported in _IMPORT.findall(text):
            _modules(imported, found)
        found[name] = _IMPORT.sub("", text)
    return found


def _with_days_unbroken(text: str) -> Markup:
    return Markup(re.sub(r"\d{4}-\d\d-\d\d", r"<time>\g<0></time>", str(escape(text))))
