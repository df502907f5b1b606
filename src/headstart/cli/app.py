"""The `headstart` command. Each command imports what it needs only when it runs."""

import gc
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import typer

from headstart.cli.act import act
from headstart.cli.demo import demo
from headstart.cli.evaluate import evaluate
from headstart.cli.export import export
from headstart.cli.fit import fit
from headstart.cli.inspect import inspect
from headstart.cli.output import note, write_any_text
from headstart.cli.reproduce import reproduce
from headstart.cli.shell import with_home
from headstart.errors import HeadstartError

app = typer.Typer(
    help="A good policy for a new system, from the logs of similar ones. Start with `demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)
for command in (demo, inspect, fit, act, evaluate, export, reproduce):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _root(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    if version:
        from importlib import metadata

        typer.echo(f"headstart {metadata.version('headstart')}")
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input exits with status 2 and a message, and Ctrl-C with 130."""

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        note(f"Warning: {message}")

    # The libraries' imports make many lasting objects, which frequent collections only rescan.
    gc.set_threshold(100_000)
    write_any_text()
    with warnings.catch_warnings():
        warnings.showwarning = show_warning
        try:
            words = sys.argv[1:] if arguments is None else list(arguments)  # A report shows them.
            # On Windows, Typer would turn `--state sensor_*` into the names of files.
            app(with_home(words), prog_name="headstart", obj=words, windows_expand_args=False)
        except HeadstartError as error:
            note(f"Error: {error}")
            sys.exit(2)
        except MemoryError:
            note("Error: the machine ran out of memory. Use fewer rows or columns.")
            sys.exit(2)
        except OSError as error:
            note(f"Error: {error}")
            sys.exit(2)
