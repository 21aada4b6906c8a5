"""Runs clang-tidy once on each unit of a build, and skips those that have passed unchanged.

Parsing headers is most of the work, so the sources of a target are checked together, as they are compiled.
They are joined into one file, not included by one, since some checks look at the main file alone.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TIDY = "clang-tidy-22"
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "ckernel/tidy"
INCLUDE = re.compile(r'^#include "(.*)"', re.MULTILINE)


@dataclass
class Unit:
    sources: list[Path]
    compiler: list[str]
    directory: str

    def text(self) -> str:
        return "".join(map(with_absolute_includes, self.sources))

    def place_of(self, line: int) -> str:
        """Where a line of the joined text came from."""
        for source in self.sources:
            count = source.read_text().count("\n")
            if line <= count:
                break
            line -= count
        return f"{source}:{line}"


def with_absolute_includes(source: Path) -> str:
    def absolute(include: re.Match[str]) -> str:
        neighbour = source.parent / include[1]
        return f'#include "{neighbour}"' if neighbour.exists() else include[0]

    return INCLUDE.sub(absolute, source.read_text())


def units_of(build: Path) -> list[Unit]:
    """The largest first. A source that several targets compile, such as a vector kernel, is in one unit."""
    units = []
    seen: set[Path] = set()
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        names = INCLUDE.findall(file.read_text()) if file.parent.name == "Unity" else [file]
        sources = [source for name in names if (source := Path(name).resolve()) not in seen]
        seen.update(sources)
        # GCC's precompiled header is of no use to Clang.
        words = shlex.split(re.sub(r" -include \S*cmake_pch\S*", "", entry["command"]))
        if sources:
            units.append(Unit(sources, words[: words.index("-o")], entry["directory"]))
    return sorted(units, key=lambda unit: -len(unit.text()))


def fingerprint(unit: Unit, joined: Path, config: bytes) -> str:
    """Covers all that a result depends on: settings, flags, and the text of the sources and their headers."""
    rule = subprocess.check_output([*unit.compiler, "-MM", joined], cwd=unit.directory, text=True)
    digest = hashlib.sha256(config + " ".join(unit.compiler).replace(str(ROOT), "").encode())
    for name in [*map(str, unit.sources), *shlex.split(rule.replace("\\\n", ""))[2:]]:
        digest.update(Path(unit.directory, name).read_bytes())
    return digest.hexdigest()


def passes(unit: Unit) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        joined = Path(folder, "joined" + unit.sources[0].suffix)
        config = b""
        for parent in reversed(unit.sources[0].parents):
            # Each .clang-tidy on the way to the sources gets a folder of its own on the way to their copy.
            if parent.is_relative_to(ROOT) and (settings := parent / ".clang-tidy").exists():
                joined = joined.parent / "inner" / joined.name
                joined.parent.mkdir()
                shutil.copy(settings, joined.parent)
                config += settings.read_bytes()
        joined.write_text(unit.text())
        mark = PASSED / fingerprint(unit, joined, config)
        if mark.exists():
            return True
        # Some kernels have flags that only GCC knows.
        arguments = [*unit.compiler, "-Wno-ignored-optimization-argument", str(joined)]
        entry = {"file": str(joined), "directory": unit.directory, "arguments": arguments}
        Path(folder, "compile_commands.json").write_text(json.dumps([entry]))
        result = subprocess.run([TIDY, "-p", folder, "--quiet", joined], capture_output=True, text=True)
    print(f"{TIDY} {os.path.relpath(os.path.commonpath(unit.sources), ROOT)}", flush=True)
    if result.returncode != 0:
        place = re.compile(rf"{re.escape(str(joined))}:(\d+)")
        print(place.sub(lambda found: unit.place_of(int(found[1])), result.stdout), result.stderr, flush=True)
        return False
    mark.touch()
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("only", type=Path, nargs="*", help="check just the units with a source under these")
    arguments = parser.parse_args()
    folders = [path.resolve() for path in arguments.only] or [Path("/")]
    units = [
        unit
        for unit in units_of(arguments.build)
        if any(source.is_relative_to(folder) for source in unit.sources for folder in folders)
    ]
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, units))
    print(f"{TIDY}: {results.count(False)} of {len(results)} units have findings")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
