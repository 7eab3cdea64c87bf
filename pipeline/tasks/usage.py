"""`--help` for our tasks. Luigi's own lists each flag twice, as `--data` and as `--Wash-data`."""

import argparse
import sys
from collections.abc import Iterable

import luigi
import luigi.interface

from pipeline.tasks.defaults import is_ours
from pipeline.tasks.request import Request
from pipeline.tasks.serve import Serve


def show_help_if_asked(argv: list[str], tasks: Iterable[type[Request | Serve]]) -> None:
    """Print the help and exit, if the command line asks for that of one of these tasks."""
    if not is_ours(argv) or "--help" not in argv or "--help-all" in argv:
        return
    by_name = {task.__name__: task for task in tasks}
    if name := next((word for word in argv if word in by_name), None):
        _parser(by_name[name]).print_help()
        sys.exit()


def _parser(task: type[Request | Serve]) -> argparse.ArgumentParser:
    usage = f"luigi --module pipeline {task.__name__} [flags]"
    parser = argparse.ArgumentParser(usage=usage, description=task.__doc__, add_help=False)
    common = dict(Request.get_params()).keys() - task.own_flags
    groups = {
        f"flags of {task.__name__}": [one for one in task.get_params() if one[0] not in common],
        "flags of every task": [one for one in task.get_params() if one[0] in common],
        "flags of Luigi": [
            one for one in luigi.interface.core.get_params() if one[1].always_in_help
        ],
    }
    for title, parameters in groups.items():
        group = parser.add_argument_group(title)
        for name, parameter in parameters:
            action = "store_true" if isinstance(parameter, luigi.BoolParameter) else "store"
            group.add_argument(
                f"--{name.replace('_', '-')}", action=action, help=parameter.description
            )
    return parser
