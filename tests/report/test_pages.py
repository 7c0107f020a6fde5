"""Both pages in a real browser, with the network off."""

import numpy as np
import polars as pl
import pytest
from awkward import AWKWARD_TABLES, MARKUP_LEVELS, MARKUP_NAME, RIGHT_TO_LEFT, markup
from browsing import chromium

import tabmill

PHONE = {"width": 375, "height": 800}

pytestmark = pytest.mark.filterwarnings("ignore::tabmill.TabmillWarning")


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def opened(browser, tmp_path):
    """Writes a page, opens it on a phone, and checks what must hold for every page."""
    context = browser.new_context(offline=True, viewport=PHONE, locale="tr-TR")
    complaints, path = [], tmp_path / "page.html"

    def open_page(write):
        write(path)
        page = context.new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda r: r.url.startswith("http") and complaints.append(r.url))
        page.goto(path.as_uri(), timeout=120_000)
        assert (
            page.locator(".chart:has(svg .trace, svg .hm)").count()
            == page.locator(".chart").count()
        )
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        assert page.locator("body :is(img, u, a[href=x])").count() == 0
        assert path.stat().st_size < 3_000_000
        return page

    yield open_page
    context.close()
    assert complaints == []


def chart_labels(page):
    return page.locator(".chart text").all_text_contents()


def test_a_profile_shows_markup_as_typed(opened):
    shifted = markup().with_columns(pl.col(RIGHT_TO_LEFT) + 3)
    page = opened(tabmill.profile(markup(), "<i>y</i>", against=shifted).save)
    shown = page.inner_text("body")
    assert all(text in shown for text in (MARKUP_NAME, RIGHT_TO_LEFT, *MARKUP_LEVELS))
    assert {MARKUP_NAME, "<i>y</i>", RIGHT_TO_LEFT} <= set(chart_labels(page))

    heatmap = page.locator("#associations .nsewdrag").first
    heatmap.hover(position={"x": 5, "y": heatmap.bounding_box()["height"] - 5}, force=True)
    tooltip = page.locator("#associations .hovertext").text_content()
    assert tooltip.startswith("<i>y</i>" + MARKUP_NAME)


@pytest.mark.parametrize("name", ["one row", "extremes"])
def test_an_awkward_profile_is_readable(opened, name):
    page = opened(tabmill.profile(AWKWARD_TABLES[name]).save)
    assert page.locator("#columns h3").all_inner_texts() == AWKWARD_TABLES[name].columns


def test_a_saved_model_reports_and_the_slider_moves_the_matrix(opened, tmp_path):
    frame = markup()
    tabmill.train(frame, "<i>y</i>", learners=["linear"]).save(tmp_path / "model.tabmill")
    model = tabmill.load(tmp_path / "model.tabmill")
    page = opened(model.report)
    assert "clearly better" in page.locator("h2").first.inner_text()
    assert {"</script>", "<b>new</b>", "'&amp;\""} <= set(chart_labels(page))

    def matrix_at(threshold):
        page.fill("#threshold", threshold)
        return [int(count) for count in page.locator("#confusion b").all_inner_texts()]

    positives = (frame["<i>y</i>"] == model.summary["positive"]).sum()
    assert matrix_at("0") == [positives, 0, frame.height - positives, 0]
    low, high = matrix_at("0.1"), matrix_at("0.9")
    assert low[0] > high[0] and low[2] > high[2]
    assert sum(low) == sum(high) == frame.height


def test_a_multiclass_report_has_a_curve_for_each_class(opened):
    page = opened(tabmill.train(markup().drop("empty"), MARKUP_NAME, learners=["linear"]).report)
    assert page.locator("#confusion td").count() == 16
    assert page.locator("#quality .chart").first.locator(".legendtext").count() == 4
    assert "<b>new</b>" in chart_labels(page)


def test_a_forecast_report_has_backtests_and_residuals(opened):
    days = np.tile(np.arange(120), 2)
    sales = 50 + 10 * (days % 7) + np.random.default_rng(0).normal(size=240)
    shops = np.repeat(["<b>north</b>", "south"], 120)
    frame = pl.DataFrame({"day": np.datetime64("2024-01-01") + days, "shop": shops, "sales": sales})
    model = tabmill.train(frame, "sales", time="day", entity="shop", horizon=7, learners=["linear"])
    page = opened(model.report)
    assert "<b>north</b>" in page.inner_text("#history")
    assert {"actual", "backtest", "forecast", "Actual minus predicted"} <= set(chart_labels(page))


@pytest.mark.parametrize(
    ("learner", "classes"), [("scorecard", 2), ("additive", 2), ("additive", 3), ("additive", 0)]
)
def test_a_readable_model_and_its_check_are_drawn_with_the_users_text_as_text(
    opened, learner, classes
):
    rng = np.random.default_rng(0)
    size, codes = rng.normal(size=600), rng.integers(len(MARKUP_LEVELS), size=600)
    signal = size * (1 + codes % 2) + codes % 2 + rng.normal(size=600)
    levels = [MARKUP_LEVELS[code] for code in codes]
    table = pl.DataFrame({"size": size, MARKUP_NAME: levels, "who": levels[::-1]})
    table = table.with_columns(y=np.digitize(signal, [0, 2][: classes - 1]) if classes else signal)
    options = {"protect": "who", "notes": MARKUP_NAME, "folds": 2, "budget": 5}
    model = tabmill.train(table, "y", learners=learner, **options)
    page = opened(model.report)
    assert MARKUP_NAME in page.locator("#model").inner_text()
    assert MARKUP_NAME in page.locator("#document").inner_text()
    check = opened(lambda path: model.evaluate(table, by=MARKUP_NAME, against=model, report=path))
    assert check.locator("#by tbody tr").count() == len(MARKUP_LEVELS)
