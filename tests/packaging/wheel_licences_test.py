"""Runs add_wheel_licences.py on small wheels that bundle this machine's fmt and oneTBB."""

import base64
import csv
import hashlib
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

TOOL = Path(__file__).resolve().parents[2] / "tools/project/add_wheel_licences.py"
LIBRARIES = [Path(name).resolve() for name in sys.argv[1:]]
RECORD = "a-1.dist-info/RECORD"
FOLDER = "a-1.dist-info/licenses/bundled/"


def bundled_name(library):
    stem, ending = library.name.split(".", 1)
    return f"a.libs/{stem}-{hashlib.sha256(library.read_bytes()).hexdigest()[:8]}.{ending}"


def owner(library):
    found = subprocess.run(["dpkg-query", "--search", library], capture_output=True, text=True)
    return found.stdout.split(":")[0]


class Licences(unittest.TestCase):
    def setUp(self):
        self.wheel = Path(self.enterContext(tempfile.TemporaryDirectory()), "a-1-py3-none-any.whl")

    def write(self, names):
        with zipfile.ZipFile(self.wheel, "w") as wheel:
            command = zipfile.ZipInfo("a/bin/command")
            command.external_attr = 0o755 << 16
            wheel.writestr(command, "#!")
            for name in ["a.libs/", *names]:
                wheel.writestr(name, "")
            wheel.writestr(RECORD, f"{RECORD},,\r\n")

    def add(self):
        return subprocess.run([sys.executable, TOOL, self.wheel], capture_output=True, text=True)

    def test_each_library_brings_its_texts_once(self):
        self.write(map(bundled_name, LIBRARIES))
        for _ in range(2):
            self.assertEqual(self.add().stderr, "")
        with zipfile.ZipFile(self.wheel) as wheel:
            for package in map(owner, LIBRARIES):
                expected = Path("/usr/share/doc", package, "copyright").read_bytes()
                self.assertEqual(wheel.read(f"{FOLDER}{package}/copyright"), expected)
            self.assertIn(b"END OF TERMS AND CONDITIONS", wheel.read(FOLDER + "common-licenses/Apache-2.0"))
            self.assertEqual(wheel.getinfo("a/bin/command").external_attr >> 16, 0o755)
            rows = list(csv.reader(wheel.read(RECORD).decode().splitlines()))[1:]
            self.assertEqual([row[0] for row in rows], [name for name in wheel.namelist() if FOLDER in name])
            for name, digest, size in rows:
                stated = base64.urlsafe_b64decode(digest.removeprefix("sha256=") + "=")
                self.assertEqual(stated, hashlib.sha256(wheel.read(name)).digest())
                self.assertEqual(int(size), wheel.getinfo(name).file_size)

    def test_a_library_from_elsewhere_is_refused_and_the_wheel_stays(self):
        other_build = "a.libs/" + LIBRARIES[0].name.replace(".", "-00000000.", 1)
        self.write([other_build])
        before = self.wheel.read_bytes()
        done = self.add()
        self.assertEqual(done.returncode, 1)
        self.assertIn(f"{other_build}: no installed Debian package", done.stderr)
        self.assertEqual(self.wheel.read_bytes(), before)


if __name__ == "__main__":
    try:
        is_debian = all(
            Path("/usr/share/doc", owner(library), "copyright").is_file() for library in LIBRARIES
        )
    except FileNotFoundError:
        is_debian = False
    if not is_debian:
        sys.exit(77)
    unittest.main(argv=sys.argv[:1])
