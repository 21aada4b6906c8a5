"""Builds the last commit's wheel and repairs it. Then installs it, and the commit itself through
`pip install git+file://`, each in a new virtual environment outside the checkout, and generates and embeds.

CMAKE_ARGS and the SKBUILD_ variables reach both builds.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GENERATOR = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
EMBEDDER = "hf:sentence-transformers/all-MiniLM-L6-v2"
QUESTION = "What is the capital of France?"
# The example of sentence-transformers' own manual, with the similarities that it gives there.
SENTENCES = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
SIMILARITIES = [1.0, 0.6660, 0.1046]
# What every distribution has, by the manylinux standard.
SYSTEM_LIBRARIES = (
    "ld-linux",
    "libc.",
    "libgcc_s.",
    "libm.",
    "libresolv.",
    "libstdc++.",
    "libz.",
    "linux-vdso.",
)

USE = f"""
import importlib.metadata, json, ckernel_llm
vectors = ckernel_llm.Model({EMBEDDER!r}).embed({SENTENCES!r})
print(json.dumps({{
    "text": ckernel_llm.Model({GENERATOR!r}).generate({QUESTION!r}, max_tokens=12, temperature=0).text,
    "similarities": (vectors @ vectors[0]).tolist(),
    "backends": [str(backend.file) for backend in ckernel_llm.backends()],
    "versions": [ckernel_llm.__version__, importlib.metadata.version("ckernel-llm")],
}}))
"""


def run(*command: str | Path, folder: Path, **variables: str) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def require(condition: object, claim: str) -> None:
    if not condition:
        sys.exit(f"it is not so that {claim}")


def build_variables(work: Path) -> dict[str, str]:
    """With the paths of a checkout's own build, ccache has most of the objects already."""
    variables = {"TMPDIR": str(work), "SKBUILD_BUILD_DIR": "build", "CCACHE_BASEDIR": str(work)}
    if shutil.which("ccache"):
        variables |= {f"CMAKE_{language}_COMPILER_LAUNCHER": "ccache" for language in ("C", "CXX")}
        # Python's own choice, gcc and g++, would count as other compilers.
        variables |= {"CC": os.environ.get("CC", "cc"), "CXX": os.environ.get("CXX", "c++")}
    return variables


def make_wheel(work: Path) -> Path:
    """By way of the source distribution, so that is checked too."""
    run("git", "clone", "--quiet", ROOT, "clone", folder=work)
    run(sys.executable, "-m", "build", "--outdir", "built", "clone", folder=work, **build_variables(work))
    (built,) = (work / "built").glob("*-py3-none-linux_*.whl")
    # auditwheel looks for patchelf there.
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    run(
        sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", "repaired", built, folder=work, PATH=path
    )
    (repaired,) = (work / "repaired").glob("*-py3-none-manylinux_*.whl")
    run(sys.executable, ROOT / "tools/project/add_wheel_licences.py", repaired, folder=work)
    names = [Path(name).name for name in zipfile.ZipFile(repaired).namelist()]
    require({"py.typed", "libckernel.so.1", "scalar.so", "ckrun"} <= set(names), "the wheel is whole")
    require("copyright" in names, "the wheel has its libraries' licences")
    stray = [name for name in names if "emulated" in name or name.startswith(("mpi", "test_", "libckernel_"))]
    require(not stray, f"the wheel has only what users need: {stray}")
    return repaired


def install(work: Path, name: str, requirement: str | Path) -> Path:
    venv = work / name
    run(sys.executable, "-m", "venv", venv, folder=work)
    run(venv / "bin/pip", "install", "--no-compile", requirement, folder=work, **build_variables(work))
    return venv


def check_use(venv: Path) -> None:
    result = json.loads(run(venv / "bin/python", "-c", USE, folder=venv))
    require("Paris" in result["text"], f"the answer is right: {result['text']!r}")
    pairs = zip(result["similarities"], SIMILARITIES, strict=True)
    require(all(math.isclose(*pair, abs_tol=1e-4) for pair in pairs), f"the vectors are right: {result}")
    require(all(Path(file).is_relative_to(venv) for file in result["backends"]), "the backends are its own")
    require(len(set(result["versions"])) == 1, f"there is one version: {result['versions']}")

    arguments = [GENERATOR, "--prompt", QUESTION, "--max-tokens", "12", "--temperature", "0", "--json"]
    answer = json.loads(run(venv / "bin/ckrun", *arguments, folder=venv))
    require(answer["text"] == result["text"], f"ckrun gives the same: {answer['text']!r}")
    for command in venv.glob("lib/*/site-packages/ckernel_llm/bin/*"):
        run(venv / "bin" / command.name, "--help", folder=venv)
    print(f"{venv.name}: {result['text']!r}, similarities {result['similarities']}")


def check_that_it_stands_alone(venv: Path) -> None:
    (package,) = venv.glob("lib/*/site-packages/ckernel_llm")
    for file in [*package.glob("bin/*"), *package.glob("lib/**/*.so*")]:
        for line in run("ldd", file, folder=venv).splitlines():
            is_usual = Path(line.split()[0]).name.startswith(SYSTEM_LIBRARIES) or "statically linked" in line
            require(is_usual or str(venv) in line, f"{file.name} needs only the wheel: {line.strip()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="a folder in which to keep the repaired wheel")
    parser.add_argument("--only", choices=["wheel", "git"], help="check one of the two ways")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary).resolve()
        if arguments.only != "git":
            wheel = make_wheel(work)
            print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB")
            venv = install(work, "wheel", wheel)
            check_that_it_stands_alone(venv)
            check_use(venv)
            if arguments.out:
                arguments.out.mkdir(parents=True, exist_ok=True)
                shutil.copy(wheel, arguments.out)
        if arguments.only != "wheel":
            commit = run("git", "rev-parse", "HEAD", folder=ROOT).strip()
            check_use(install(work, "git", f"git+{ROOT.as_uri()}@{commit}"))


if __name__ == "__main__":
    main()
