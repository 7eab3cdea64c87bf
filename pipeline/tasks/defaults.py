"""Luigi's settings for `luigi --module pipeline`. They never touch anyone else's pipeline."""

import sys
import warnings
from itertools import pairwise
from types import TracebackType

from luigi.configuration import get_config

from pipeline.tasks.tuning import tune_this_process

DEFAULTS = {
    # Luigi's lock is on the command line's spelling. Ours is on the result folder.
    "core": {"log_level": "WARNING", "no_lock": "true", "rpc-retry-wait": "3"},
    # Luigi would exit with 0 after any of these.
    "retcode": dict.fromkeys(
        ("task_failed", "missing_data", "scheduling_error", "already_running", "not_run"), "1"
    ),
}
SCHEDULER_OPTIONS = ("scheduler_host", "scheduler_port", "scheduler_url")


def is_ours(argv: list[str]) -> bool:
    return ("--module", "pipeline") in pairwise(argv) or "--module=pipeline" in argv


# In another pipeline, a name such as Query or Profile is left to its owner.
NAMESPACE = "" if is_ours(sys.argv) else "dwm"


def apply_our_defaults(argv: list[str]) -> None:
    """Set each option that the user has not."""
    config = get_config()
    spellings = [prefix + name for name in SCHEDULER_OPTIONS for prefix in ("", "default_")]
    has_scheduler = any(word.startswith("--scheduler-") for word in argv) or any(
        config.has_option("core", name) or config.has_option("core", name.replace("_", "-"))
        for name in spellings
    )
    options = [(section, *item) for section, items in DEFAULTS.items() for item in items.items()]
    for section, name, value in [*options, ("core", "local_scheduler", str(not has_scheduler))]:
        if not config.has_option(section, name):
            config.set(section, name, value)
    warnings.filterwarnings("ignore", ".*rpc_retry_wait")  # Luigi reads it, but calls it unused
    warnings.filterwarnings("ignore", module="openpyxl")  # It warns of styles, which we ignore.
    tune_this_process()
    sys.excepthook = quiet_interrupt


def quiet_interrupt(
    kind: type[BaseException], error: BaseException, trace: TracebackType | None
) -> None:
    if kind is KeyboardInterrupt:
        print("Stopped. The same command goes on from the last finished phase.", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, trace)
