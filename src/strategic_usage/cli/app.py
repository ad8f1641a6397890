"""The program: its commands, and how it ends."""

import atexit
import gc
import sys
import warnings

import typer

from strategic_usage.cli.advise import advise
from strategic_usage.cli.commands import report, reproduce, run, sweep
from strategic_usage.cli.ctrl_c import hear_ctrl_c_while_compiling
from strategic_usage.cli.demo import demo
from strategic_usage.cli.terminal import announcing_compilation, notice, spell_out_missing_characters
from strategic_usage.core.errors import InputError

app = typer.Typer(
    help=(
        "Simulate services that retrain on whoever turns up, and users who turn up wherever they are "
        "approved."
    ),
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (demo, run, advise, sweep, reproduce, report):
    app.command()(command if command in (demo, report) else announcing_compilation(command))


def main() -> None:
    # Imports make a great many objects, which are not worth searching for garbage, now or at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    warnings.formatwarning = lambda message, *_, **__: f"{message}\n"
    spell_out_missing_characters()
    hear_ctrl_c_while_compiling()
    try:
        app(prog_name="strategic-usage", windows_expand_args=False)  # A column's name may hold % or *.
    except (InputError, OSError) as error:
        notice(str(error))
        sys.exit(2)
    except MemoryError:
        notice("There is not enough memory for this: try fewer rows, services or rounds.")
        sys.exit(2)
