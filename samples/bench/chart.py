"""Draws the large problems' speed-ups as an SVG bar chart."""

from contextlib import suppress
from html import escape
from typing import Iterator

import figures
import work
from results import NotMeasured, Results

WIDTH, LEFT, TOP, PLOT, ROW = 760, 190, 84, 520, 26
TRANSLATED, BY_HAND, INK, RULE = "#2a78c5", "#d9730d", "#24292f", "#d8dee4"


def speed_ups(results: Results) -> Iterator[tuple[str, float, float]]:
    """Each measured sample, its speed-up, and that of its hand-written version or else 0."""
    for sample, problem in work.LARGE.items():
        ours = hand = 0.0
        with suppress(NotMeasured):
            one = figures.checked(results, 1, sample, problem).time.median
            ours = one / figures.checked(results, results.count, sample, problem).time.median
            if work.HANDWRITTEN.get(sample) == problem:
                hand = one / figures.by_hand(results, sample).time.median
        if ours:
            yield sample, ours, hand


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def draw(results: Results) -> str:
    rows = sorted(speed_ups(results), key=lambda row: -row[1])
    unit, bottom = PLOT / results.count, TOP + ROW * len(rows)
    shapes = [
        box(0, 0, WIDTH, bottom + 32, "white"),
        text(16, 26, f"Speed-up of {results.name(results.count)} over {results.name(1)}",
             'font-size="17" font-weight="bold"'),
        text(16, 46, f"Measured on {results.machine}"),
        box(LEFT, 60, 12, 12, TRANSLATED), text(LEFT + 18, 71, "unchanged source, through cu2mgpu"),
        box(LEFT + 280, 58, 3, 16, BY_HAND), text(LEFT + 290, 71, "hand-written for several devices"),
    ]
    for tick in range(1, results.count + 1):
        shapes += [box(LEFT + tick * unit, TOP, 1, bottom - TOP, RULE),
                   text(LEFT + tick * unit, bottom + 18, f"{tick}×", 'text-anchor="middle"')]
    for index, (sample, ours, hand) in enumerate(rows):
        y = TOP + ROW * index
        shapes += [text(LEFT - 10, y + 17, sample.replace("_", " "), 'text-anchor="end"'),
                   box(LEFT, y + 4, ours * unit, ROW - 8, TRANSLATED),
                   text(LEFT + max(ours, hand) * unit + 8, y + 17, f"{ours:.1f}×")]
        if hand:
            shapes.append(box(LEFT + hand * unit - 1.5, y + 1, 3, ROW - 2, BY_HAND))
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 32}" '
                      f'font-family="sans-serif" font-size="13" fill="{INK}">', *shapes, "</svg>\n"])
