"""The `dman` command. Results go to standard output, and all else to standard error."""

import argparse
import logging as python_logging
import os
import signal
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress

from absl import app, logging

from data_prep.errors import InputError
from dman_tf import tensorflow_setup
from dman_tf.commands.arguments import dispatch, parse_arguments


def main(
    arguments: argparse.Namespace, work: Callable[[argparse.Namespace], None] = dispatch
) -> int:
    """Do the work, and turn what a user can put right into one line and an exit status."""
    logging.get_absl_handler().setFormatter(python_logging.Formatter("%(message)s"))
    for library in ("gensim", "matplotlib", "fontTools"):
        python_logging.getLogger(library).setLevel(python_logging.ERROR)
    if vars(arguments).get("command") == "export":  # TensorFlow reports on each file that it writes
        logging.set_verbosity(logging.WARNING)
    warnings.formatwarning = lambda message, *_, **__: f"dman: warning: {message}\n"
    tensorflow_setup.fit_to_process()
    try:
        work(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        print(f"dman: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as stop:
        resumes = "; the same command resumes from what was saved" if "limit" in arguments else ""
        with suppress(OSError):  # after a hang-up there is no terminal
            print(f"\ndman: stopped{resumes}", file=sys.stderr)
        return 128 + getattr(stop, "signal_number", signal.SIGINT)
    return 0


def run() -> None:
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    if sys.stdout is None:
        sys.exit("dman: standard output is closed, so the results would be lost")
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    app.run(main, flags_parser=parse_arguments)


if __name__ == "__main__":
    run()
