"""The command line: it parses, calls the API, and prints. Heavy imports wait for the command."""

import gc
import os
import sys

from dialsweep.cli.commands import app
from dialsweep.messages.errors import DialsweepError, require_supported_system
from dialsweep.messages.hints import on_command_line
from dialsweep.messages.progress import printable_output, say
from dialsweep.storage.files import describe_os_error

_USERS_FAULTS = (PermissionError, FileExistsError, NotADirectoryError, IsADirectoryError)


def main() -> None:
    # Importing torch and transformers makes a million objects, none of them garbage. With Python's
    # default of 700, looking for garbage among them takes a fifth of the imports' time.
    gc.set_threshold(100_000)
    try:
        require_supported_system()
        with printable_output(), on_command_line():
            app(prog_name="dialsweep")
    except DialsweepError as error:
        say(f"Error: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        if os.environ.get("DIALSWEEP_DEBUG"):
            raise
        say(f"Error: {describe_os_error(error)}")
        sys.exit(2 if isinstance(error, _USERS_FAULTS) else 1)
    finally:
        gc.freeze()  # or Python would search them all once more as it exits
