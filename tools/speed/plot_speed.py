"""Draws docs/speed.svg from the first table under "Against peers" in docs/performance.md."""

import re
from html import escape
from itertools import takewhile
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"
COLOURS = {
    "ckernel": "#d55e00",
    "ik_llama.cpp": "#0072b2",
    "llama.cpp": "#56b4e9",
}
PANELS = {"prefill": "Prefill", "decode": "Decode, 1 stream", "16 streams": "Decode, 16 streams"}
WEIGHTS = ("Q4_K_M", "Q4_0", "Q8_0")
WIDTH, MARGIN, LONGEST, BAR, GAP = 810, 65, 165, 15, 14


def read_table() -> list[dict[str, str]]:
    section = (DOCS / "performance.md").read_text().split("## Against peers")[1]
    lines = takewhile(lambda line: line.startswith("|"), section[section.index("\n|") + 1 :].splitlines())
    head, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    return [dict(zip(head, row, strict=True)) for row in rows]


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(content)}</text>'


def bar(x: float, y: float, length: float, engine: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{length:.0f}" height="{BAR - 1}" fill="{COLOURS[engine]}"/>'


def speeds_in(row: dict[str, str]) -> dict[str, float]:
    found = {engine: re.search(r"[\d,.]+", row[engine]) for engine in COLOURS}
    return {engine: float(match[0].replace(",", "")) for engine, match in found.items() if match}


def panel(rows: list[dict[str, str]], left: float, title: str) -> tuple[list[str], float]:
    """Returns its shapes, and where it ends."""
    scale = LONGEST / max(max(speeds_in(row).values()) for row in rows)
    shapes, y = [text(left, 52, title, 'font-weight="bold"')], 62.0
    for row in rows:
        shapes.append(text(left - 8, y + 11, row["Weights"], 'text-anchor="end"'))
        for engine, speed in speeds_in(row).items():
            shapes += [
                bar(left, y, speed * scale, engine),
                text(left + speed * scale + 4, y + 11, f"{speed:,.0f}"),
            ]
            y += BAR
        y += GAP
    return shapes, y


def main() -> None:
    rows = [row for row in read_table() if row["Weights"] in WEIGHTS]
    shapes, height = [], 0.0
    for index, (work, title) in enumerate(PANELS.items()):
        chosen = [row for row in rows if row["Work"] == work]
        drawn, height = panel(chosen, MARGIN + index * WIDTH / len(PANELS), title)
        shapes += drawn
    for index, engine in enumerate(COLOURS):
        shapes += [bar(MARGIN + index * 130, 12, BAR, engine), text(MARGIN + index * 130 + 20, 23, engine)]
    shapes.append(text(WIDTH - 10, 23, "SmolLM2-1.7B, tokens a second", 'text-anchor="end"'))
    (DOCS / "speed.svg").write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height:.0f}" width="{WIDTH}"'
        ' font-family="sans-serif" font-size="12">\n<rect width="100%" height="100%" fill="white"/>\n'
        + "\n".join(shapes)
        + "\n</svg>\n"
    )


if __name__ == "__main__":
    main()
