"""The geometry of charts, in percent of the plot, so that one drawing fits any width."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, groupby, pairwise
from typing import Any, NamedTuple

# As many as the stylesheet has colours that can be told apart.
MAX_SERIES = 6
MAX_DATE_LABELS = 6
GRID_STEPS = 4
BAR_SHARE = 0.7
MARK_LABEL_WIDTH = 14

Values = Sequence[float | None]
Points = Sequence[Mapping[str, Any]]


class Series(NamedTuple):
    name: str
    values: Values
    # From 1 to MAX_SERIES.
    colour: int


@dataclass(frozen=True)
class Chart:
    dates: Sequence[str]
    series: Sequence[Series]
    stacked: bool
    step: float

    @property
    def is_empty(self) -> bool:
        nothing = (None, 0) if self.stacked else (None,)
        return all(value in nothing for series in self.series for value in series.values)

    def x(self, index: int) -> float:
        return _middle(index, len(self.dates))

    def grid(self) -> list[tuple[float, float]]:
        """Each gridline's height on the plot, and its value."""
        return [(100 - 100 * n / GRID_STEPS, n * self.step) for n in range(GRID_STEPS + 1)]

    def labelled(self) -> range:
        """The columns whose dates are printed."""
        every = math.ceil(len(self.dates) / MAX_DATE_LABELS) or 1
        return range(every // 2, len(self.dates), every)

    def paths(self) -> list[str]:
        """One SVG path for each series."""
        top = self.step * GRID_STEPS
        if self.stacked:
            return list(_bars([series.values for series in self.series], top))
        return [_line(series.values, top) for series in self.series]

    def columns_of(self, marks: Points) -> dict[int, list[Mapping[str, Any]]]:
        columns = defaultdict(list)
        for mark in marks:
            if mark["date"] in self.dates:
                columns[self.dates.index(mark["date"])].append(mark)
        return columns

    def roomy(self, marked: Iterable[int]) -> set[int]:
        """The marked columns that have room for a label before the next mark or the edge."""
        edges = pairwise([*sorted(marked), len(self.dates) - 1])
        return {at for at, until in edges if self.x(until) - self.x(at) >= MARK_LABEL_WIDTH}


def lines(points: Points, names: Mapping[str, str]) -> Chart:
    """`names` gives the keys to draw, and what to call each."""
    series = _pick(points, names)
    highest = max((v for each in series for v in each.values if v is not None), default=0.0)
    return Chart(_dates(points), series, False, _step(highest))


def bars(points: Points, names: Mapping[str, str]) -> Chart:
    return _stack(points, _pick(points, names))


def bars_by_name(points: Points, beside: Chart | None = None) -> Chart:
    """For points that hold `values` by name. The smallest are drawn as one.

    A name that is also in the chart `beside` this one has the same colour in both.
    """
    totals: Counter[str] = Counter()
    for point in points:
        totals.update(point["values"])
    names = [name for name, _ in totals.most_common()]
    kept = names if len(names) <= MAX_SERIES else names[: MAX_SERIES - 1]
    shared = {s.name: s.colour for s in beside.series if s.name in kept} if beside else {}
    free = (colour for colour in count(1) if colour not in shared.values())
    series = [
        Series(name, [p["values"].get(name, 0) for p in points], shared.get(name) or next(free))
        for name in kept
    ]
    if len(kept) < len(names):
        rest = [sum(v for name, v in p["values"].items() if name not in kept) for p in points]
        series.append(Series(f"{len(names) - len(kept)} others", rest, next(free)))
    return _stack(points, series)


def fits(buckets: Points, *, as_counts: bool, with_faults: bool) -> Chart:
    """A monitor's series. Faults are among the fits, so a stacked bar takes the two apart."""
    points = []
    for bucket in buckets:
        seen, fit, wrong = bucket["traces_seen"], bucket["fit_count"], bucket["occurrence_count"]
        if as_counts:
            points.append({"date": bucket["date"], "fit": fit - wrong, "wrong": wrong})
        else:
            share = wrong / seen if seen else None
            points.append({"date": bucket["date"], "fit": bucket["rate"], "wrong": share})
    names = {"fit": "Fits"}
    if with_faults:
        names = {"fit": "Other fits" if as_counts else "Fits", "wrong": "Fits, and got it wrong"}
    return bars(points, names) if as_counts else lines(points, names)


def area_under(line: str) -> str:
    """Closes each unbroken run of a line along the bottom of the plot."""
    return "".join(f"M{run}V100H{run.partition(',')[0]}z" for run in line.split("M")[1:])


def _pick(points: Points, names: Mapping[str, str]) -> list[Series]:
    return [
        Series(names[key], [point[key] for point in points], colour)
        for colour, key in enumerate(names, 1)
    ]


def _dates(points: Points) -> list[str]:
    return [point["date"] for point in points]


def _stack(points: Points, series: Sequence[Series]) -> Chart:
    columns = zip(*(each.values for each in series), strict=True)
    highest = max((sum(value or 0 for value in column) for column in columns), default=0)
    return Chart(_dates(points), series, True, _step(highest))


def _step(highest: float) -> float:
    """The smallest round distance between gridlines that leaves room for the highest value."""
    least = highest / GRID_STEPS
    if isinstance(highest, int):
        least = max(least, 1)
    if not least:
        return 1 / GRID_STEPS
    magnitude = 10.0 ** math.floor(math.log10(least))
    return next(n * magnitude for n in (1, 2, 3, 4, 5, 6, 8, 10) if n * magnitude >= least)


def _middle(index: int, columns: int) -> float:
    return round(100 * (index + 0.5) / columns, 2)


def _line(values: Values, top: float) -> str:
    """An unknown value is a gap. `h0` makes a point between two gaps show as a dot."""
    points = [
        None if value is None else f"{_middle(index, len(values)):g},{100 - 100 * value / top:.1f}"
        for index, value in enumerate(values)
    ]
    runs = [list(filter(None, run)) for known, run in groupby(points, bool) if known]
    return "".join(f"M{' '.join(run)}h0" for run in runs)


def _bars(stack: Iterable[Values], top: float) -> Iterator[str]:
    filled: defaultdict[int, float] = defaultdict(float)
    for values in stack:
        # A window of two or three buckets would otherwise be drawn as slabs.
        width = min(100 * BAR_SHARE / max(len(values), 1), 8)
        shapes = []
        for index, value in enumerate(values):
            if value:
                height = 100 * value / top
                left = _middle(index, len(values)) - width / 2
                base = 100 - filled[index]
                shapes.append(f"M{left:.2f},{base:.2f}v{-height:.2f}h{width:.2f}v{height:.2f}z")
                filled[index] += height
        yield "".join(shapes)
