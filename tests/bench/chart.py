#!/usr/bin/env python3
"""Draws the speed-ups in gpumem_bench's JSON as an SVG bar chart."""

import argparse
import json
import math
import re
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

WIDTH = 910
PLOT_LEFT = 230
PLOT_RIGHT = 640
PLOT_TOP = 56
ROW_HEIGHT = 20
COLOURS = {"met": "#2a7ab0", "missed": "#d1602b"}
NO_VERDICT = "#8a8a8a"


@dataclass(frozen=True)
class Bar:
    name: str
    ratio: float
    target: float
    baseline: str
    verdict: str


@dataclass(frozen=True)
class Scale:
    """Maps ratios between two powers of two onto the width of the plot."""

    low_power: int
    high_power: int

    @classmethod
    def around(cls, bars: list[Bar]) -> "Scale":
        powers = [math.log2(value) for bar in bars for value in (bar.ratio, bar.target)]
        return cls(math.floor(min(0, *powers)), math.ceil(max(1, *powers)))

    def x(self, ratio: float) -> float:
        span = self.high_power - self.low_power
        share = (math.log2(ratio) - self.low_power) / span
        return round(PLOT_LEFT + share * (PLOT_RIGHT - PLOT_LEFT), 1)


def bars_of(report: dict[str, Any], pattern: str) -> list[Bar]:
    return [
        Bar(
            name=row["name"],
            ratio=row["ratio"],
            target=row["target"]["bound"],
            baseline=row["baseline"],
            verdict=row["verdict"],
        )
        for row in report["rows"]
        if row["target"]["kind"] == "speed-up"
        and row["ratio"] is not None
        and re.search(pattern, row["name"])
    ]


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def upright(x: float, top: float, bottom: float, colour: str) -> str:
    return f'<path d="M{x} {top}V{bottom}" stroke="{colour}"/>'


def draw_axis(scale: Scale, bottom: int) -> list[str]:
    shapes = []
    for power in range(scale.low_power, scale.high_power + 1):
        x = scale.x(2**power)
        shapes.append(upright(x, PLOT_TOP, bottom, "#777" if power == 0 else "#e2e2e2"))
        shapes.append(text(x, PLOT_TOP - 6, f"{2**power:g}", "middle"))
    return shapes


def draw_bar(bar: Bar, scale: Scale, top: int) -> list[str]:
    left, right = sorted((scale.x(1), scale.x(bar.ratio)))
    colour = COLOURS.get(bar.verdict, NO_VERDICT)
    digits = 2 if bar.ratio < 10 else 0
    label = f"{bar.ratio:.{digits}f}\N{MULTIPLICATION SIGN} {bar.baseline}"
    if bar.verdict != "met":
        label += f" ({bar.verdict})"
    size = f'width="{right - left:.1f}" height="12"'
    return [
        text(PLOT_LEFT - 8, top + 14, bar.name, "end"),
        f'<rect x="{left}" y="{top + 4}" {size} fill="{colour}"/>',
        upright(scale.x(bar.target), top + 1, top + ROW_HEIGHT - 1, "#000"),
        text(PLOT_RIGHT + 8, top + 14, label),
    ]


def draw(bars: list[Bar], gpu: str) -> str:
    scale = Scale.around(bars)
    bottom = PLOT_TOP + ROW_HEIGHT * len(bars)
    title = f"gpumem's speed over its baseline on {gpu}; ticks mark the targets"
    box = f'viewBox="0 0 {WIDTH} {bottom + 12}"'
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {box} font-family="sans-serif">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<g font-size="12">',
        text(WIDTH / 2, 22, title, "middle"),
        *draw_axis(scale, bottom),
    ]
    for index, bar in enumerate(bars):
        shapes += draw_bar(bar, scale, PLOT_TOP + ROW_HEIGHT * index)
    return "\n".join([*shapes, "</g></svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, help="written by gpumem_bench --json")
    parser.add_argument("svg", type=Path, help="the chart to write")
    parser.add_argument(
        "--filter",
        default="^(?!.*sweep)",
        help="regex of the rows to draw; by default all but the sweeps",
    )
    arguments = parser.parse_args()
    try:
        report = json.loads(arguments.json.read_text(encoding="utf-8"))
        bars = bars_of(report, arguments.filter)
        if not bars:
            parser.error("no measured speed-up matches the filter")
        arguments.svg.write_text(draw(bars, report["machine"]["gpu"]), encoding="utf-8")
    except (OSError, ValueError, re.error) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
