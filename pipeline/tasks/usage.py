"""`--help` for our tasks. Luigi's own lists each flag twice, as `--data` and as `--Wash-data`."""

import argparse

import luigi
import luigi.interface

from pipeline.tasks.request import Request
from pipeline.tasks.serve import Serve


def print_help(task: type[Request | Serve]) -> None:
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
    parser.print_help()
