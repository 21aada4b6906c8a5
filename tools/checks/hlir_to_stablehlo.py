"""Respells dtu_hlir text as StableHLO. It changes names and syntax, and adds, drops or reorders no work."""

import re

OP_NAMES = {
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "min": "minimum",
    "max": "maximum",
    "neg": "negate",
    "exp": "exponential",
    "sin": "sine",
    "cos": "cosine",
}
STRUCTS = {"dot_dimension_numbers": "dot", "dimension_numbers": "gather"}
DENSE_LIST = r"dense<\[?([-\d, ]*)\]?> : tensor<(\d+)xi64>"


def numbers(dense: re.Match[str]) -> str:
    """A single value stands for all."""
    return dense[1] if "," in dense[1] else ", ".join([dense[1]] * int(dense[2]))


def as_struct(match: re.Match[str]) -> str:
    fields = re.sub(DENSE_LIST, lambda dense: f"[{numbers(dense)}]", match[2]).replace(" : i64", "")
    return f"{match[1]} = #stablehlo.{STRUCTS[match[1]]}<{fields}>"


def unpack_tuple(text: str) -> str:
    """XLA's client takes several results, but no tuple."""
    text = re.sub(
        r'%\d+ = "stablehlo.tuple"\((.*?)\) : \((.*?)\) -> .*\n.*return .*', r"return \1 : \2", text
    )
    return re.sub(r"-> tuple<((?:tensor<\w+>(?:, )?)+)>", r"-> (\1)", text)


def to_stablehlo(text: str) -> str:
    text = re.sub(r'(comparison_direction) = "(\w+)"', r"\1 = #stablehlo<\1 \2>", text)
    # Strings are set aside, so that no rule can match within a name. An op's own name is followed by "(".
    strings: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        strings.append(match[0])
        return match[0] if match[1] else f'"{len(strings) - 1}"'

    text = re.sub(r'"[^"]*"(\(?)', set_aside, text)
    text = text.replace("func @", "func.func @").replace("module attributes {", "module attributes {hlir.")
    text = re.sub(r"dtu_hlir\.(\w+)", lambda op: f"stablehlo.{OP_NAMES.get(op[1], op[1])}", text)
    text = re.sub(rf"\b({'|'.join(STRUCTS)}) = \{{(.*?)\}}", as_struct, text)
    text = re.sub(DENSE_LIST, lambda dense: f"array<i64: {numbers(dense)}>".replace(": >", ">"), text)
    return re.sub(r'"(\d+)"', lambda number: strings[int(number[1])], unpack_tuple(text))
