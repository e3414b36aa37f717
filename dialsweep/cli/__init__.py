"""The command line: it parses, calls the API, and prints. Heavy imports wait for the command."""

import os
import sys

from dialsweep.cli.commands import app
from dialsweep.errors import DialsweepError


def main() -> None:
    try:
        app(prog_name="dialsweep")
    except DialsweepError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        if os.environ.get("DIALSWEEP_DEBUG"):
            raise
        print(f"Error: {error}", file=sys.stderr)
        is_users = isinstance(
            error, PermissionError | FileExistsError | NotADirectoryError | IsADirectoryError
        )
        sys.exit(2 if is_users else 1)
