"""The `metadid` command. Each command imports what it needs, so that starting any of them is quick."""

import argparse
import atexit
import ctypes
import errno
import gc
import io
import json
import os
import platform
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from metadid_core import paths
from metadid_core.engines import toolchain
from metadid_core.studies import DataError, by_cause

if TYPE_CHECKING:
    from metadid_core.review import Review
    from metadid_core.studies import Dataset


FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_M_ARENA_MAX = -8  # from glibc's malloc.h


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    # The matrices are small, so more threads only compete with other users' fits and with Stan's chains.
    for library in ("OPENBLAS", "OMP", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    _prepare_output()

    if not arguments or (arguments[0].startswith("--") and arguments[0] != "--help"):
        _open_dashboard(arguments)
        return
    options = _parser().parse_args(arguments)
    # Searching the libraries for garbage, as they load and again at exit, would take a quarter of a live fit's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        options.run(options)
        sys.stdout.flush()
    except OSError as error:
        # Windows reports a closed pipe as an invalid argument.
        closed = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)
        if error.errno not in closed or error.filename:
            raise
        # The reader, such as `head`, has had enough. Python would fail again when it flushes the rest at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except DataError as error:
        rows = any(problem.row is not None for problem in error.problems)
        way_out = "\nTo fit without the rows that have problems, add --leave-out-incomplete." * rows
        _stop(BAD_INPUT, f"{error}{way_out}{_where_settings_go(error)}")
    except toolchain.StanUnavailable as error:
        _stop(FAILED, error)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _prepare_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write a file or a pipe in a code page that has no minus sign and no Greek.
            unicode = sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding="utf-8" if unicode else None, errors="replace")


def _where_settings_go(error: DataError) -> str:
    """A closing line, if any remedy is a setting."""
    if not (fix := next((fix for problem in error.problems for fix in problem.fixes), None)):
        return ""
    form = json.dumps(dict(fix.settings), ensure_ascii=False)
    return f"\nSettings go in a JSON file, given as --settings S.json, in this form: {form}"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="metadid",
        description="Bayesian meta-analysis across study designs. With no command, opens the dashboard "
        "and passes any flags to Streamlit, as in: metadid --server.port 8600",
    )
    commands = parser.add_subparsers(title="commands", required=True, metavar="[command]")
    commands.add_parser("setup", help="install CmdStan and compile the model now").set_defaults(run=_setup)

    fit = commands.add_parser("fit", help="fit tables of studies, or a saved analysis")
    fit.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help="summary or individual tables, or one saved .json"
    )
    fit.add_argument("--settings", type=Path, metavar="S.json", help="settings of meta_did, by name")
    fit.add_argument(
        "--engine", choices=["stan", "live"], help="default: stan, or live if Stan cannot be had"
    )
    fit.add_argument("--scale", metavar="NAME", help="the effect measure, such as smd or odds_ratio")
    fit.add_argument(
        "--outcome", metavar="NAME", help="which to fit, if there are several; default: list them"
    )
    fit.add_argument(
        "--mapping", type=Path, metavar="M.json", help="what the file's columns mean; see `metadid map`"
    )
    fit.add_argument(
        "--borrow-sds", action="store_true", help="borrow each missing SD from the other studies, and say so"
    )
    fit.add_argument(
        "--leave-out-incomplete",
        action="store_true",
        help="fit without the rows that have problems, and say so",
    )
    fit.add_argument("--details", action="store_true", help="also print every assumption, note and warning")
    fit.add_argument("--json", action="store_true", help="print the result as JSON")
    fit.set_defaults(run=_fit)

    propose = commands.add_parser("map", help="print the proposed mapping of a table's columns, as JSON")
    propose.add_argument("file", type=Path, metavar="FILE", help="a table of studies, in any layout")
    propose.add_argument(
        "--layout",
        choices=["comparison", "arm", "arm_time", "effect", "person"],
        help="what one row is; default: guess",
    )
    propose.set_defaults(run=_map)
    for command in (fit, propose):
        command.add_argument(
            "--sheet", metavar="NAME", help="of a workbook or a zip file; default: the likeliest"
        )
        command.add_argument(
            "--encoding", metavar="NAME", help="of text in neither Unicode nor Windows-1252: cp1250, say"
        )
    return parser


def _open_dashboard(flags: Sequence[str]) -> None:
    # glibc gives each thread a heap that keeps the memory of its largest fit. One heap for all must be
    # asked for before Streamlit starts any thread.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    from streamlit.web import cli as streamlit

    streamlit.main(["run", str(paths.bundle() / "app.py"), *flags], prog_name="streamlit")


def _setup(_: argparse.Namespace) -> None:
    with _setup_progress():
        program = toolchain.executable()
    print(f"Stan is ready. The compiled model is {program}")


def _map(options: argparse.Namespace) -> None:
    """The mapping goes to standard output, and what it still needs to standard error."""
    from metadid_core.importing import apply_mapping, open_sheet, propose_mapping

    sheet = open_sheet(options.file, options.sheet, options.encoding)
    mapping = propose_mapping(sheet, options.layout)
    result = apply_mapping(sheet, mapping)
    choices = {name: mapping.choices.get(name, "") for name in result.findings}
    mapping = mapping.replace(
        sheet=options.sheet or mapping.sheet, encoding=options.encoding, choices=choices
    )
    print(mapping.to_json())
    doubts = (f'{reason} Check this, and then delete its "unconfirmed".' for reason in mapping.unconfirmed)
    if open_ := [*doubts, *by_cause(result.problems)]:
        print("Before this mapping can be used:", *(f"- {line}" for line in open_), sep="\n", file=sys.stderr)


def _fit(options: argparse.Namespace) -> None:
    from metadid_core.engines import FitError, stan
    from metadid_core.model import scale_conversion, with_requested_settings
    from metadid_core.results import Fit, live_fit, model_of
    from metadid_core.review import chosen_outcome, with_borrowed_sds, without_incomplete
    from metadid_core.wording import departures

    settings = _read_settings(options.settings) if options.settings else {}
    settings |= {name: value for name in ("engine", "outcome", "scale") if (value := getattr(options, name))}
    chosen = chosen_outcome(_read_source(options), settings, "Choose one with --outcome.")
    chosen = with_borrowed_sds(*chosen) if options.borrow_sds else chosen
    analysis = with_requested_settings(
        *(without_incomplete(*chosen) if options.leave_out_incomplete else chosen)
    )
    if analysis.settings.scale != chosen[0].settings.scale:
        _, stated = scale_conversion.on_scale(chosen[0], analysis.settings.scale)
        if sentence := departures.converted_sentence(
            [each for each in stated if each.setting not in settings], analysis.settings
        ):
            print(sentence, file=sys.stderr)
    try:
        try:
            if analysis.settings.engine == "live":
                result = live_fit(analysis)
            else:
                with _setup_progress():
                    result = Fit(analysis, model := model_of(analysis), stan.sample_in_worker(model))
        except toolchain.StanUnavailable as error:
            if "engine" in settings:
                raise
            print(f"{error} Using the live engine instead.", file=sys.stderr)
            result = live_fit(analysis.with_settings(engine="live"))
    except FitError as error:
        _stop(FAILED, error)
    words = f"{result}\n{result.details}" if options.details else str(result)
    text = json.dumps(result.to_dict(), indent=2, allow_nan=False) if options.json else words
    # A letter that the encoding lacks becomes a question mark, which must not happen to a sign.
    print(text if "−".encode(sys.stdout.encoding, "ignore") else text.replace("−", "-"))


def _read_source(options: argparse.Namespace) -> "Dataset | Review":
    from metadid_core.importing import as_mapping, load_files, read_file
    from metadid_core.review import CORRECTED, saved

    files = options.files
    if not any(file.suffix.lower() == ".json" for file in files):
        return load_files(
            files, options.sheet, options.encoding, options.mapping and as_mapping(options.mapping)
        )
    if len(files) > 1 or options.mapping:
        _refuse(
            "A saved analysis has its own data.", "Give it alone, or give a settings file with --settings."
        )
    review = saved.loads(read_file(files[0]))
    if review.corrections:
        print(CORRECTED, *review.corrections, sep="\n- ", file=sys.stderr)
    return review


def _read_settings(file: Path) -> dict[str, Any]:
    from metadid_core.importing import read_file

    remedy = 'Write the settings by name, as in {"scale": "absolute"}.'
    content = read_file(file)
    try:
        settings = json.loads(content)
    except (ValueError, RecursionError) as error:
        _refuse(f"{file.name} is not valid JSON ({error}).", remedy)
    if not isinstance(settings, dict):
        _refuse(f"{file.name} does not hold named settings.", remedy)
    return settings


@contextmanager
def _setup_progress() -> Iterator[None]:
    """Say so on standard error if Stan is set up while the block runs."""
    finished = threading.Event()

    def report() -> None:
        while not finished.wait(0.25):
            if (status := toolchain.status()).state == "installing":
                print(status.message, file=sys.stderr)
                return

    reporter = threading.Thread(target=report)
    reporter.start()
    try:
        yield
    finally:
        finished.set()
        reporter.join()


def _refuse(cause: str, remedy: str) -> NoReturn:
    raise DataError.of("unusable_file", cause, remedy)


def _stop(status: int, message: object) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)
