"""The `dsa` command.

A command is the function named after its file. It returns the text for stdout, and anything else printed goes to
stderr. Its module is imported only when it runs, so that `dsa --help` is immediate.
"""

import io
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from cyclopts import App, ArgumentCollection, CycloptsError, Parameter
from cyclopts.config import Dict

from dsa.errors import InputError
from dsa.grids.readers.files import read_toml

INTERRUPTED = "interrupted. The same command resumes."
GRACE_S = 10.0  # for tidying up, which would wait a minute for a Ray that the same signal has ended
KEYWORD = re.compile(r"`([a-z_]+)=([^`]*)`")  # how the library's errors name an argument

COMMANDS = {
    "transfer": "Make a tested stability model of a grid.",
    "build-source-bank": "Simulate the source grids and train their models.",
    "train": "Train a pre-fault or post-fault model on a dataset.",
    "tune": "Search for the best training settings.",
    "adapt": "Bring a model up to date with changed loading or topology.",
    "reproduce": "Regenerate a paper's tables and figures.",
    "evaluate": "Measure a model on a labelled dataset.",
    "check": "Load a grid, run it undisturbed, and list every problem.",
    "screen": "Rank contingencies by critical clearing time.",
    "simulate": "Simulate cases and write them as a dataset.",
    "watch": "Assess a live PMU stream, or state-estimator cases as they arrive.",
    "replay": "Serve a dataset's cases as a PMU stream.",
    "assess": "Give the verdict on a recorded event or an operating point.",
    "import-records": "Turn recorded or vendor-simulated events into a dataset.",
    "scaling-study": "Measure throughput, efficiency and offline cost.",
}


class Refusal(InputError):
    """Bad input, from a command that has a result to print all the same."""

    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        self.output = output


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The exit status is 0 when done, 2 for bad input and 1 for anything else."""
    app = _app()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console's code page may lack a letter of a name, or a σ
        sys.stdout.reconfigure(errors="backslashreplace")
    received = threading.Event()  # a signal to stop
    try:
        with _interruptible(received):
            command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
            if command in (app.help_print, app.version_print):
                command(*bound.args, **bound.kwargs)
                return 0
            with redirect_stdout(sys.stderr):
                output = command(*bound.args, **bound.kwargs)
        print(output, flush=True)
    except Refusal as error:
        print(error.output)
        return _fail(str(error), 2)
    except InputError as error:
        return _fail(str(error), 2)
    except CycloptsError as error:
        return _fail(_invalid_settings(error.__cause__) or str(error), 2)
    except BrokenPipeError:  # as under `head`. Python flushes stdout once more as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        return _fail(str(error), 1)
    except KeyboardInterrupt:
        return 1 if received.is_set() else _fail(INTERRUPTED, 1)
    except ValueError as error:
        if not (causes := _invalid_settings(error)):
            raise
        return _fail(causes, 2)
    return 0


def run_script(file: str) -> NoReturn:
    """Run the command that `file` defines, as `ray job submit` does."""
    sys.exit(main([Path(file).stem.replace("_", "-"), *sys.argv[1:]]))


@contextmanager
def _interruptible(received: threading.Event) -> Iterator[None]:
    """Ctrl-C and SIGTERM both end the block with KeyboardInterrupt, even if a library makes another error of it."""
    deadline = threading.Timer(GRACE_S, lambda: os._exit(1))

    def interrupt(*_: object) -> NoReturn:
        if not received.is_set():
            received.set()
            # Said at once, since a Ray that the same signal has ended can take this process with it.
            os.write(2, f"dsa: {INTERRUPTED}\n".encode())
            deadline.start()
        raise KeyboardInterrupt

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {n: signal.signal(n, interrupt) for n in numbers if signal.getsignal(n) != signal.SIG_IGN}
    try:
        yield
    except Exception:
        if received.is_set():
            raise KeyboardInterrupt from None
        raise
    finally:
        deadline.cancel()
        for number, handler in before.items():
            signal.signal(number, handler)


def _app() -> App:
    app = App(
        name="dsa",
        help="Data-driven transient stability assessment.",
        version=lambda: version("gridsa"),
        config=_read_config,
        default_parameter=Parameter(negative=()),
    )
    for name, purpose in COMMANDS.items():
        module = name.replace("-", "_")
        app.command(f"jobs.{module}:{module}", name=name, help=purpose)
    return app


def _read_config(app: App, commands: tuple[str, ...], arguments: ArgumentCollection) -> None:
    paths = [token.value for argument in arguments if "--config" in argument.names for token in argument.tokens]
    for path in paths:
        options = read_toml(Path(path))
        shared = {key: value for key, value in options.items() if key not in COMMANDS}
        own = options.get(commands[0], {})  # a table named after a command is for that command alone
        Dict(shared | own, source=path, use_commands_as_keys=False)(app, commands, arguments)


def _invalid_settings(error: BaseException | None) -> str:
    from pydantic import ValidationError

    if not isinstance(error, ValidationError):
        return ""
    return "; ".join(
        f"{'.'.join(map(str, e['loc'])) or error.title} = {e['input']}: {e['msg']}" for e in error.errors()
    )


def _as_option(keyword: re.Match[str]) -> str:
    """`every_case=True` is --every-case, and `cases=N` is --cases N."""
    option, value = "--" + keyword[1].replace("_", "-"), keyword[2].strip("'")
    return option if value in ("", "True") else f"{option} {value}"


def _fail(message: str, status: int) -> int:
    print(f"dsa: {KEYWORD.sub(_as_option, message)}", file=sys.stderr)
    return status
