"""The same as `hashbench run`."""

import sys

try:
    from hashbench.cli import main
except ModuleNotFoundError as missing:
    sys.exit(f"{missing}. Install hashbench first: `pip install -e .`, or `make demo` and `. .venv/bin/activate`.")

main(["run", *sys.argv[1:]])
