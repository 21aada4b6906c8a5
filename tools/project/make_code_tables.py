"""Writes core/include/ckernel/code_tables.h from the tables of the `gguf` package."""

import textwrap
from pathlib import Path
from typing import Any

from gguf import quants

OUT = Path(__file__).resolve().parents[2] / "core" / "include" / "ckernel" / "code_tables.h"
HEAD = """\
/*
 * The code tables of GGUF's types, which <ckernel/levels.h> reads. tools/project/make_code_tables.py
 * writes this file from the `gguf` package, by the ggml authors (MIT licence).
 *
 * A grid's entry is 8 weights, or 4 for the iq3 types. Nibble i is weight i, as a place in the
 * grid's levels.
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


def levels(name: str, values: tuple[int | float, ...]) -> str:
    return table("int8_t", f"{name}_levels", [str(value) for value in values])


def grid(name: str, kind: Any) -> str:
    kind.init_grid()
    entries = [
        "0x" + "".join(str(kind.grid_map.index(value)) for value in reversed(entry))
        for entry in kind.grid[0, 0].tolist()
    ]
    return table("uint32_t", f"{name}_grid", entries)


def main() -> None:
    assert quants.IQ2_XXS.grid_map == quants.IQ2_XS.grid_map == quants.IQ2_S.grid_map
    tables = [
        levels("iq4", quants.IQ4_NL.kvalues),
        levels("mxfp4", quants.MXFP4.kvalues),
        levels("iq3_s", quants.IQ3_S.grid_map),
        levels("iq3_xxs", quants.IQ3_XXS.grid_map),
        levels("iq2", quants.IQ2_S.grid_map),
        levels("iq1", quants.IQ1_S.grid_map),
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
