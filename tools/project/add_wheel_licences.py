"""Adds to a repaired wheel the licences of the libraries that auditwheel has copied into it.

They are the copyright files of the Debian packages that hold those libraries, and the common licences to
which these refer. So it must run where the wheel was repaired.
"""

import argparse
import base64
import hashlib
import re
import subprocess
import sys
import zipfile
from pathlib import Path

# auditwheel puts the start of a library's SHA-256 into its name.
BUNDLED = re.compile(r"[^/]+\.libs/(?P<stem>[^/.]+)-(?P<digest>[0-9a-f]{8})(?P<ending>\.[^/]+)")
COMMON = re.compile(r"/usr/share/common-licenses/[\w.-]*\w")


def package_of(member: str) -> str:
    if name := BUNDLED.fullmatch(member):
        search = ["dpkg-query", "--search", f"*/{name['stem']}{name['ending']}"]
        for line in subprocess.run(search, capture_output=True, text=True).stdout.splitlines():
            package, _, path = line.rpartition(": ")
            file = Path(path)
            if file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest().startswith(name["digest"]):
                return package.split(":")[0]
    sys.exit(f"{member}: no installed Debian package holds this library, so its licence is not known")


def licences_of(package: str) -> dict[str, bytes]:
    notice = Path("/usr/share/doc", package, "copyright")
    if not notice.is_file():
        sys.exit(f"{notice} is missing, so the licence of {package} is not known")
    texts = {f"{package}/copyright": notice.read_bytes()}
    for common in map(Path, COMMON.findall(notice.read_text(errors="replace"))):
        if common.is_file():
            texts[f"common-licenses/{common.name}"] = common.read_bytes()
    return texts


def record_line(name: str, content: bytes) -> bytes:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n".encode()


def add_licences(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as old:
        members = {member: old.read(member) for member in old.infolist()}
    names = [member.filename for member in members]
    (record,) = (member for member in members if member.filename.endswith(".dist-info/RECORD"))
    folder = record.filename.removesuffix("RECORD") + "licenses/bundled/"
    texts: dict[str, bytes] = {}
    for name in names:
        if Path(name).parent.suffix == ".libs":
            texts |= licences_of(package_of(name))
    lines = members.pop(record)
    partial = wheel.with_suffix(".partial")
    with zipfile.ZipFile(partial, "w") as new:
        for member, content in members.items():
            new.writestr(member, content)
        for name, content in sorted(texts.items()):
            if folder + name not in names:
                new.writestr(folder + name, content, zipfile.ZIP_DEFLATED)
                lines += record_line(folder + name, content)
        new.writestr(record, lines)
    partial.replace(wheel)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path, help="it is changed in place")
    add_licences(parser.parse_args().wheel)


if __name__ == "__main__":
    main()
