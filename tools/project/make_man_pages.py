"""Writes packaging/man from the commands' --help, and from two tables of docs/commands.md.

The pages are committed, because a cross build cannot run the commands. A test runs this with --check.
"""

import argparse
import difflib
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PURPOSES = {
    "ckbench": "measure the speed of models, kernels and the machine",
    "ckconform": "test a backend's kernels",
    "ckgraph": "build, check and inspect the graphs of models",
    "ckrun": "run a transformer model on the CPU",
    "ckserve": "serve transformer models over HTTP",
    "cktrain": "train or fine-tune a transformer model on the CPU",
}
OPTION = re.compile(r"  (?:(-\w) \[ (--\S+) \]|(--\S+))(?: (\S+))?  +(.*)")


def escape(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    text = re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text)
    return rf"\&{text}" if text.startswith(".") else text


class Help:
    """The usage line, the summary, and the titled lists of commands or options that follow."""

    def __init__(self, *command: str | Path) -> None:
        text = subprocess.check_output([*command, "--help"], text=True)
        usage, self.summary, *blocks = re.sub(r" *\n {3,}", " ", text).strip().split("\n\n")
        self.usage = usage.removeprefix("Usage: ")
        self.lists = {title.removesuffix(":"): lines for title, *lines in map(str.splitlines, blocks)}
        self.commands = [line.split()[0] for line in self.lists.pop("Commands", [])]

    def synopsis(self) -> str:
        bold = re.sub(r"(?<![^ \[])(?:[a-z]+(?= |$)|--?[a-z-]+)", r"`\g<0>`", self.usage)
        return escape(bold)


def option(line: str) -> list[str]:
    match = OPTION.fullmatch(line)
    if not match:
        sys.exit(f"make_man_pages: this line of --help is not an option: {line}")
    *names, value, meaning = match.groups()
    head = escape(", ".join(f"`{name}`" for name in names if name))
    return [".TP", rf"{head} \fI{escape(value)}\fR" if value else head, escape(meaning)]


def options(shown: Help, known: frozenset[str] = frozenset()) -> list[str]:
    lines = []
    for title, entries in shown.lists.items():
        if title != "Options":
            lines.append(f'.SS "{escape(title)}"')
        for entry in entries:
            if entry.split()[0] not in known:
                lines += option(entry)
    return lines


def table(first_column: str) -> list[str]:
    manual = (ROOT / "docs/commands.md").read_text()
    rows = manual[manual.index(f"| {first_column} |") :].split("\n\n")[0].splitlines()[2:]
    lines = []
    for row in rows:
        term, meaning = re.sub(r"\[([^]]*)\]\(([^)]*)\)", r"\1 (see \2)", row).strip("| ").split(" | ")
        lines += [".TP", escape(term), escape(meaning)]
    return lines


def page(program: Path) -> str:
    name = program.name
    main = Help(program)
    commands = {command: Help(program, command) for command in main.commands}
    lines = [
        r".\" Written by tools/project/make_man_pages.py.",
        f'.TH {name.upper()} 1 "" ckernel "User Commands"',
        ".nh",
        ".ad l",
        ".SH NAME",
        rf"{name} \- {escape(PURPOSES[name])}",
        ".SH SYNOPSIS",
        "\n.br\n".join(shown.synopsis() for shown in commands.values() or [main]),
        ".SH DESCRIPTION",
        escape(main.summary),
        "Results go to standard output, and progress to standard error.",
        ".SH OPTIONS",
        *options(main),
    ]
    common = frozenset(entry.split()[0] for entry in main.lists["Options"])
    for command, shown in commands.items():
        lines += [f'.SH "{name.upper()} {command.upper()}"', escape(shown.summary)]
        lines += options(shown, common)
    lines += ['.SH "EXIT STATUS"', *table("Exit code"), ".SH ENVIRONMENT", *table("Variable")]
    lines += ['.SH "SEE ALSO"', ", ".join(rf"\fB{other}\fR(1)" for other in PURPOSES if other != name)]
    lines += [".PP", "The manual is in the docs folder of the sources, and of the package ckernel\\-tools."]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of the built commands")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page differs")
    arguments = parser.parse_args()
    changes: list[str] = []
    for name in PURPOSES:
        path = ROOT / f"packaging/man/{name}.1"
        text = page(arguments.programs / name)
        if arguments.check:
            changes += difflib.unified_diff(
                path.read_text().splitlines(True), text.splitlines(True), path.name
            )
        else:
            path.write_text(text)
    if changes:
        sys.exit("".join(changes) + "The man pages are out of date. Run ./dev manuals")


if __name__ == "__main__":
    main()
