"""Draws the CPU time of each proxy as an SVG picture, with a panel for each kind of work."""

import html

from lab import Samples
from report import figure, median
from rows import Row

PANELS = "http", "https", "connect", "handshake", "bulk", "http2"
COLUMNS, PANEL_WIDTH, PANEL_HEIGHT, MARGIN, TOP = 2, 420, 150, 20, 50
LABEL_WIDTH, BAR_WIDTH, BAR_HEIGHT, LINE_HEIGHT = 78, 260, 14, 20
SCALE_SPAN = 6  # Bars past so many times postern's are cut, or they would flatten the others.
INK, FAINT, OURS, THEIRS = "#1f2328", "#59636e", "#0969da", "#afb8c1"


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{html.escape(words)}</text>'


def panel(row: Row, samples: Samples) -> list[str]:
    costs = {name: median(taken) for name, taken in samples.items()}
    full = min(max(costs.values()), SCALE_SPAN * costs["postern"])
    parts = [text(0, 12, row.title, 'font-weight="bold"'),
             text(LABEL_WIDTH + BAR_WIDTH + 45, 12, row.unit, f'fill="{FAINT}" text-anchor="end"')]
    for number, name in enumerate(sorted(costs, key=costs.__getitem__)):
        y, width = 24 + number * LINE_HEIGHT, BAR_WIDTH * min(costs[name] / full, 1)
        parts += [text(LABEL_WIDTH - 8, y + 11, name, 'text-anchor="end"'),
                  f'<rect x="{LABEL_WIDTH}" y="{y}" width="{width:.1f}" height="{BAR_HEIGHT}" '
                  f'fill="{OURS if name == "postern" else THEIRS}"/>',
                  text(LABEL_WIDTH + width + 6, y + 11, figure(costs[name]))]
        if costs[name] > full:
            parts.append(f'<path d="M{LABEL_WIDTH + width - 20:.0f} {y - 1}l-6 {BAR_HEIGHT + 2}" '
                         'stroke="#fff" stroke-width="5"/>')
    return parts


def draw(results: list[tuple[Row, Samples]]) -> str:
    shown = [result for name in PANELS for result in results if result[0].name == name]
    width = COLUMNS * PANEL_WIDTH + MARGIN
    height = TOP + -(-len(shown) // COLUMNS) * PANEL_HEIGHT + MARGIN
    title = "CPU time for each request or megabyte; less is better"
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
             f'font-family="sans-serif" font-size="12" fill="{INK}">',
             f"<title>{title}</title>", '<rect width="100%" height="100%" fill="#fff"/>',
             text(MARGIN, 28, title, 'font-size="16" font-weight="bold"')]
    for number, (row, samples) in enumerate(shown):
        line, column = divmod(number, COLUMNS)
        parts += [f'<g transform="translate({MARGIN + column * PANEL_WIDTH} '
                  f'{TOP + line * PANEL_HEIGHT})">', *panel(row, samples), "</g>"]
    parts.append(text(MARGIN, height - 14, "HAProxy has one fixed backend: no DNS, policy or "
                      "CONNECT. A bar with a gap is cut short.", f'fill="{FAINT}"'))
    return "\n".join([*parts, "</svg>\n"])
