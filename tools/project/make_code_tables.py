"""Writes core/include/ckernel/code_tables.h from the tables of the `gguf` package."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gguf import quants

OUT = Path(__file__).resolve().parents[2] / "core" / "include" / "ckernel" / "code_tables.h"
HEAD = """\
/*
 * The code tables of GGUF's types, which <ckernel/levels.h> reads. tools/project/make_code_tables.py
 * writes this file from the `gguf` package, by the ggml authors (MIT licence).
 *
 * A grid's entry is 8 weights, or 4 for the iq3 types. Byte i holds weights i and i + 4, the first in its
 * low nibble. A nibble is a place in the grid's levels, which have those for a set sign 8 places on.
 */
#ifndef CKERNEL_CODE_TABLES_H
#define CKERNEL_CODE_TABLES_H

#include <stdint.h>

/* clang-format off */
"""
TAIL = """\
/* clang-format on */

#endif
"""


def table(kind: str, name: str, values: list[str]) -> str:
    body = textwrap.fill(", ".join(values), 110, initial_indent="  ", subsequent_indent="  ")
    return f"static const {kind} ck_detail_{name}[{len(values)}] = {{\n{body}}};\n"


def levels(name: str, values: Sequence[int | float]) -> str:
    return table("int8_t", f"{name}_levels", [str(value) for value in values])


def grid_levels(name: str, kind: Any) -> str:
    """The sign of the iq1 types is that of a shift, in whose units their levels are given."""
    values = [*kind.grid_map, *[0] * (8 - len(kind.grid_map))]
    if hasattr(kind, "delta"):
        return levels(name, [round(value / kind.delta) + sign for sign in (1, -1) for value in values])
    return levels(name, [sign * value for sign in (1, -1) for value in values])


def grid(name: str, kind: Any) -> str:
    kind.init_grid()
    entries = [
        sum(kind.grid_map.index(value) << (i % 4 * 8 + i // 4 * 4) for i, value in enumerate(entry))
        for entry in kind.grid[0, 0].tolist()
    ]
    return table("uint32_t", f"{name}_grid", [f"0x{entry:08x}" for entry in entries])


def main() -> None:
    assert quants.IQ2_XXS.grid_map == quants.IQ2_XS.grid_map == quants.IQ2_S.grid_map
    tables = [
        levels("iq4", quants.IQ4_NL.kvalues),
        levels("mxfp4", quants.MXFP4.kvalues),
        grid_levels("iq3_s", quants.IQ3_S),
        grid_levels("iq3_xxs", quants.IQ3_XXS),
        grid_levels("iq2", quants.IQ2_S),
        grid_levels("iq1", quants.IQ1_S),
        grid("iq3_s", quants.IQ3_S),
        grid("iq3_xxs", quants.IQ3_XXS),
        grid("iq2_s", quants.IQ2_S),
        grid("iq2_xs", quants.IQ2_XS),
        grid("iq2_xxs", quants.IQ2_XXS),
        grid("iq1", quants.IQ1_S),
    ]
    OUT.write_text(HEAD + "\n".join(tables) + TAIL)


if __name__ == "__main__":
    main()
