"""Run every benchmark, one after another, and print their tables as one Markdown page.

It takes hours. The node's needs ROS: scripts/run python benchmarks/all.py --data FOLDER
"""

import os
import subprocess
import sys
from pathlib import Path

from measuring import ONE_THREAD, options


def scripts():
    """The files here that are programs, by name. The rest are their modules."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    programs = (file for file in files if '__name__ == "__main__"' in file.read_text("utf-8"))
    return {file.stem: file for file in programs if not file.samefile(__file__)}


def main():
    parser, every = options(__doc__), scripts()
    parser.add_argument("--only", choices=every, nargs="+", default=every)
    arguments, failed = parser.parse_args(), []
    for name in arguments.only:
        print(f"\n## {name}", flush=True)
        command = sys.executable, every[name], "--data", arguments.data
        if subprocess.run(command, env=os.environ | ONE_THREAD).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
