"""Runs the gpumem command that was installed with this package."""

import os
import sys

from ._library import install_prefix


def main() -> None:
    command = install_prefix() / "bin" / "gpumem"
    os.execv(command, [str(command), *sys.argv[1:]])


if __name__ == "__main__":
    main()
