#!python
"""Starts the command of this file's name. A wheel keeps the commands beside their backends."""

import importlib.util
import os
import signal
import sys

# Found, not imported: that would load NumPy.
package = importlib.util.find_spec("ckernel_llm")
if package is None or package.origin is None:
    sys.exit(f"{sys.argv[0]}: the package ckernel_llm is not installed for {sys.executable}")
# Python ignores these, and a program would inherit that.
for number in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(number, signal.SIG_DFL)
name = os.path.basename(os.path.realpath(sys.argv[0]))
os.execv(os.path.join(os.path.dirname(package.origin), "bin", name), [name, *sys.argv[1:]])
