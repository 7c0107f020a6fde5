"""Facts as Plotly figures. The style that they all share is in `templates/page.js`."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from tabmill.core.display import number, shortened
from tabmill.core.time_units import DAY
from tabmill.facts.distribution import Histogram
from tabmill.facts.model import ClassCurves, Effect, ForecastSample, Residuals, StepCurve
from tabmill.facts.profile import Associations
from tabmill.facts.summary import StepScore
from tabmill.facts.values import plain
from tabmill.kinds import Kind
from tabmill.report.terms import DrawnTerm, Side
from tabmill.report.wording import iso
from tabmill.validation.intervals import SIGMAS

Figure = dict[str, Any]

BLUE, ORANGE, GREY = "#2f6690", "#d1782b", "#9aa5b1"
PALE_BLUE, PALE_ORANGE = "rgba(47,102,144,0.16)", "rgba(209,120,43,0.18)"
PALE_GREY = "rgba(85,98,111,0.10)"
COLOURS = (BLUE, ORANGE, "#3f8f6b", "#b04a5a", "#7b68ae", "#8c6d46", "#3aa6b9", "#55626f")
LONGEST_LABEL, MOST_TICKS = 22, 6
PERCENT = {"tickformat": ".1~%", "hoverformat": ".1%"}
UNIT = PERCENT | {"range": [-0.01, 1.02]}
COUNT = {"rangemode": "tozero", "tickformat": ",d"}


def label(text: Any, limit: int = LONGEST_LABEL) -> str:
    """Plotly reads tags in any text, and entities as the characters that they stand for."""
    return escape(shortened(str(text), limit), quote=False)


def _figure(traces: Sequence[Figure], across: Figure, up: Figure, **layout: Any) -> Figure:
    named = sum("name" in trace for trace in traces)
    data = [{"showlegend": "name" in trace, "name": ""} | dict(trace) for trace in traces]
    layout |= {"xaxis": across, "yaxis": up, "showlegend": named > 1}
    return plain({"data": data, "layout": layout})


def _axis(title: str, style: Figure | None = None) -> Figure:
    return {"title": {"text": title}, **(style or {})}


def _named_axis(names: Sequence[Any], limit: int = LONGEST_LABEL) -> Figure:
    """Positions with labels, because Plotly would merge names that are shortened alike."""
    shown = [label(name, limit) for name in names]
    return {"tickvals": list(range(len(names))), "ticktext": shown, "showgrid": False}


def _line(x: Sequence[Any], y: Sequence[Any], **style: Any) -> Figure:
    return {"x": x, "y": y, "mode": "lines"} | style


def _dots(x: Sequence[Any], y: Sequence[Any], **style: Any) -> Figure:
    return _line(x, y, mode="lines+markers", **style)


def _guide(x: Sequence[Any], y: Sequence[Any], **style: Any) -> Figure:
    return _line(x, y, line={"color": GREY, "width": 1.5, "dash": "dot"}, hoverinfo="skip", **style)


def _band(x: Sequence[Any], low: Sequence[Any], high: Sequence[Any], colour: str) -> list[Figure]:
    edge = {"line": {"width": 0, "color": colour}, "hoverinfo": "skip"}
    return [_line(x, low, **edge), _line(x, high, fill="tonexty", fillcolor=colour, **edge)]


def roc(curves: Sequence[ClassCurves]) -> Figure:
    lines = [
        _line([0, *curve.false_alarms], [0, *curve.recall], name=label(curve.label))
        for curve in curves
    ]
    return _figure(
        [*lines, _guide([0, 1], [0, 1])],
        _axis("Other rows flagged by mistake", UNIT),
        _axis("Rows found", UNIT),
    )


def precision_recall(curves: Sequence[ClassCurves]) -> Figure:
    lines = [_line(c.recall, c.precision, name=label(c.label)) for c in curves]
    chance = [_guide([0, 1], [curves[0].share] * 2)] if len(curves) == 1 else []
    return _figure(lines + chance, _axis("Rows found", UNIT), _axis("Flags that are right", UNIT))


def calibration(curves: Sequence[ClassCurves]) -> Figure:
    lines = [
        _dots(c.calibration.predicted, c.calibration.observed, name=label(c.label)) for c in curves
    ]
    top = max(value or 0 for line in lines for value in line["x"] + line["y"])
    return _figure(
        [*lines, _guide([0, top], [0, top])],
        _axis("Predicted probability", PERCENT),
        _axis("Actual share", PERCENT),
    )


def lift(curves: Sequence[ClassCurves]) -> Figure:
    lines = [
        _line(c.taken, [rate / c.share for rate in c.precision], name=label(c.label))
        for c in curves
    ]
    return _figure(
        [*lines, _guide([0, 1], [1, 1])],
        _axis("Rows taken, likeliest first", UNIT),
        _axis("Lift", {"ticksuffix": "×", "rangemode": "tozero"}),
    )


def fit(residuals: Residuals) -> Figure:
    predicted = residuals.predicted
    ends = [predicted[0], predicted[-1]]
    traces = [_dots(predicted, residuals.actual), _guide(ends, ends)]
    return _figure(traces, _axis("Predicted"), _axis("Mean actual value"))


def residual_spread(residuals: Residuals) -> Figure:
    predicted = residuals.predicted
    traces = [
        *_band(predicted, residuals.low, residuals.high, PALE_BLUE),
        _dots(predicted, residuals.middle, line={"color": BLUE}),
        _guide([predicted[0], predicted[-1]], [0, 0]),
    ]
    return _figure(traces, _axis("Predicted"), _axis("Actual minus predicted"))


def histogram(bins: Histogram, title: str = "", are_dates: bool = False) -> Figure:
    width, counts = bins["width"], bins["counts"]
    lows = [bins["start"] + width * position for position in range(len(counts))]
    span = width - 1 if bins["whole"] else width

    def shown(value: float) -> str:
        return iso(value * DAY, 16) if are_dates else number(value, 6)

    ranges = [
        dict.fromkeys(shown(end).removesuffix(" 00:00") for end in (low, low + span))
        for low in lows
    ]
    bars = {
        "type": "bar",
        "x": [shown(low + span / 2) if are_dates else low + span / 2 for low in lows],
        "y": counts,
        "hovertext": [" to ".join(ends) for ends in ranges],
        "hovertemplate": "%{hovertext}: %{y:,}<extra></extra>",
    }
    across = {"showgrid": False} | (_axis(title) if title else {})
    return _figure([bars], across, _axis("Rows", COUNT) if title else {"nticks": 4}, bargap=0.08)


def effect(facts: Effect, labels: Sequence[Any], extent: Sequence[float]) -> Figure:
    """Every effect gets the same `extent`, so that a weak one looks weak."""
    values, names = facts.values, [label(name) for name in labels] or ["prediction"]
    margin = (extent[1] - extent[0]) * 0.08
    scale = {"range": [extent[0] - margin, extent[1] + margin], "nticks": 6}
    scale |= PERCENT if labels else {}
    series = list(zip(names, facts.predicted, strict=True))
    if facts.kind in (Kind.NUMBER, Kind.DATE):
        return _figure([_dots(values, line, name=name) for name, line in series], {}, scale)
    order = sorted(range(len(values)), key=lambda at: -facts.predicted[0][at])
    values = [values[at] for at in order]
    dots = [
        {
            "x": [line[at] for at in order],
            "y": list(range(len(values))),
            "mode": "markers",
            "name": name,
        }
        | {"marker": {"size": 10}, "hoverinfo": "x+text"}
        | {"hovertext": [label(value, 80) for value in values]}
        for name, line in series
    ]
    levels = _named_axis(values) | {"showgrid": True, "range": [len(values) - 0.5, -0.5]}
    # Long labels leave a phone's plot too narrow to hold the legend.
    return _figure(dots, scale, levels, legend={"xref": "container"})


def shown_outputs(labels: Sequence[Any], classes: Sequence[Any]) -> dict[int, Any]:
    """The position of each output that is drawn, with its class if there are several."""
    return {classes.index(own): own for own in labels} if len(classes) > 2 else {0: ""}


def reach(terms: Sequence[DrawnTerm]) -> float:
    """One scale for every term, so that a weak one looks weak."""
    return 1.1 * max(float(np.abs(own.values).max()) for own in terms) or 1.0


def term(drawn: DrawnTerm, outputs: Mapping[int, Any], reach: float) -> Figure:
    """A number's steps in a band, or a dot with a bar for each level. Gaps have a dot."""
    (side,), traces = drawn.sides, []
    at, steps = list(range(len(side.labels))), (len(side.labels) - 1) * side.is_ordered
    for output, name in outputs.items():
        values = drawn.values[:, output]
        spans = SIGMAS * drawn.errors[:, output] if drawn.errors is not None else 0 * values
        colour = COLOURS[list(outputs).index(output) % len(COLOURS)]
        style = {"line": {"color": colour, "shape": "hvh"}, "hoverinfo": "y+text"}
        texts = [label(text, 80) for text in side.labels]
        if steps:
            low, high = (values - spans)[:steps].tolist(), (values + spans)[:steps].tolist()
            traces += _band(at[:steps], low, high, PALE_BLUE if outputs == {0: ""} else PALE_GREY)
            traces.append(_line(at[:steps], values[:steps].tolist(), hovertext=texts, **style))
        bars = {"array": spans[steps:], "width": 0, "color": colour}
        dots = {"mode": "markers", "marker": {"size": 8, "color": colour}, "error_y": bars}
        dots |= {"name": label(name), "hovertext": texts[steps:]}
        traces.append(_line(at[steps:], values[steps:].tolist(), **style, **dots))
    up = {"range": [-reach, reach], "zeroline": True}
    return _figure(traces, _side_axis(side), up, margin={"l": 60, "b": 70})


def pair(drawn: DrawnTerm, output: int, reach: float) -> Figure:
    cells = {
        "type": "heatmap",
        "z": [[float(f"{z:.3g}") for z in row] for row in drawn.values[..., output].T.tolist()],
        "zmin": -reach,
        "zmax": reach,
        "colorscale": [[0, BLUE], [0.5, "#ffffff"], [1, ORANGE]],
        "colorbar": {"thickness": 8, "outlinewidth": 0, "len": 0.6},
        "hoverinfo": "z",
    }
    across, up = (_axis(label(side.column), _side_axis(side)) for side in drawn.sides)
    return _figure([cells], across, up | {"tickangle": 0}, margin={"l": 105, "b": 100})


def _side_axis(side: Side) -> Figure:
    axis, last = _named_axis(side.labels, 14), len(side.labels) - 1
    if side.is_ordered:
        step = -(-last // MOST_TICKS)
        shown = [*range(0, last - step // 2, step), last]
        axis |= {key: [axis[key][at] for at in shown] for key in ("tickvals", "ticktext")}
    return axis | {"tickangle": -45, "automargin": False}


def choice(curve: StepCurve) -> Figure:
    chosen = [position for position, marked in enumerate(curve.chosen) if marked]
    mark = {
        "x": [curve.x[position] for position in chosen],
        "y": [curve.y[position] for position in chosen],
        "mode": "markers",
        "marker": {"size": 12, "color": ORANGE},
    }
    return _figure([_dots(curve.x, curve.y), mark], {}, {})


def backtest(scores: Sequence[StepScore], across: str, up: str) -> Figure:
    at = [row["step"] for row in scores]
    traces = [
        _dots(at, [row["score"] for row in scores], name="model"),
        _dots(at, [row["baseline"] for row in scores], name="baseline", line={"color": GREY}),
    ]
    return _figure(traces, _axis(across), _axis(up, {"rangemode": "tozero"}))


def forecast(sample: ForecastSample) -> Figure:
    ahead = sample.forecast
    parts = (
        ("actual", sample.actual, GREY),
        ("backtest", sample.backtest, BLUE),
        ("forecast", ahead, ORANGE),
    )
    lines = [
        _line(series.time, series.value, name=name, line={"color": colour, "width": 1.5})
        for name, series, colour in parts
        if series.time
    ]
    return _figure([*_band(ahead.time, ahead.low, ahead.high, PALE_ORANGE), *lines], {}, {})


def associations(facts: Associations) -> Figure:
    names = facts["columns"]
    cells = {
        "type": "heatmap",
        "z": facts["matrix"],
        "zmin": 0,
        "zmax": 1,
        "xgap": 1,
        "ygap": 1,
        "colorscale": [[0, "#f3f6f9"], [0.5, "#86afcf"], [1, "#173f5f"]],
        "colorbar": {"thickness": 8, "outlinewidth": 0, "len": 0.6},
        "text": [[f"{label(row, 40)}<br>{label(column, 40)}" for column in names] for row in names],
        "hovertemplate": "%{text}<br>%{z:.2f}<extra></extra>",
        "hoverongaps": False,
    }
    axis = _named_axis(names, 16) | {"ticks": "", "tickfont": {"size": 11}}
    return _figure([cells], axis | {"tickangle": -60}, axis | {"autorange": "reversed"})


def variance(shares: Sequence[float]) -> Figure:
    trace = _dots(list(range(1, len(shares) + 1)), shares)
    across = _axis("Components", {"dtick": 1} if len(shares) <= 10 else {})
    return _figure([trace], across, _axis("Variance kept", UNIT))
