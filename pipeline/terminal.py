"""All that we say in the terminal. Progress and errors go to stderr, results to stdout."""

import contextlib
import json
import re
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TextIO

from pipeline.errors import WashError
from pipeline.protocols.kinds import KINDS
from pipeline.protocols.plugin import meaning_of
from pipeline.registry import Registry
from pipeline.storage.location import Location

CONTROLS = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
WIDEST_CELL, MOST_ROLES = 40, 30


def printable(text: str) -> str:
    """Escape control characters. One that comes from a user's file could drive the terminal."""
    return re.sub(CONTROLS, lambda found: ascii(found[0])[1:-1], text)


def _say(text: str, stream: TextIO) -> None:
    inert = printable(text)
    encoding = stream.encoding or "utf-8"
    print(inert.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


@contextlib.contextmanager
def working(label: str) -> Iterator[Callable[[float], None]]:
    """A progress bar for as long as a phase runs, where there is a terminal to draw it on."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn()
    with Progress(
        *columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task(label, total=None)
        # A phase may run several jobs, and a full bar would stop the clock.
        yield lambda share: bar.update(task, total=1, completed=min(share, 0.99))


def finished(label: str, status: str, seconds: float) -> None:
    _say(f"{label:<32}{seconds:7.1f} s  {status}".rstrip(), sys.stderr)


def note(text: str) -> None:
    _say(f"Note: {text}", sys.stderr)


def failure(error: BaseException) -> None:
    if isinstance(error, WashError):
        _say(f"Error: {error}", sys.stderr)
    else:
        _say(f"Error: {type(error).__name__}: {error}", sys.stderr)
        _say(
            "Once that is mended, the same command goes on from the last finished phase.",
            sys.stderr,
        )


def result(
    summary: Mapping[str, Any], out: Location, faults: list[str], unchanged: bool = False
) -> None:
    for text in (*faults, *summary["notes"]):
        note(text)
    for text in summary.get("doubts", []):
        _say(f"Doubt: {text}", sys.stderr)
    reused = "everything: nothing has changed" if unchanged else _reused(summary["phases"])
    say(*overview(summary), f"Reused    {reused}", f"Results   {out}")
    if database := summary.get("database"):
        say(f"Database  {' and '.join(database['tables'])} in {database['address']}")
    for text in summary["warnings"]:
        _say(f"\nWarning: {text}", sys.stderr)


def overview(summary: Mapping[str, Any]) -> list[str]:
    """Return the lines that sum up a Link or a Wash."""
    ids = {
        f"the column {name!r}" if name else "row numbers" for name in summary["id_columns"].values()
    }
    repeated = summary["clusters"] - summary["cluster_sizes"].get("1", 0)
    lines = [
        f"Records   {summary['records']:,}, with ids from {' and '.join(sorted(ids))}",
        *_understood(summary),
        f"Clusters  {summary['clusters']:,}, {repeated:,} of them with more than one record",
    ]
    changes = {kind: count for kind, count in summary["changes"].items() if count}
    if changes != {"new": summary["clusters"]} and summary["records"]:
        lines += [
            f"Entities  {', '.join(f'{n:,} {kind}' for kind, n in changes.items()) or 'as before'}"
        ]
    lines += _taught(summary)
    if "corrections" in summary:
        cells, asked = summary["corrections"], summary["questions"]
        total = summary.get("open_questions", asked)
        pairs = f"{asked:,} of {total:,}" if asked < total else f"{asked:,}"
        corrected = "1 cell" if cells == 1 else f"{cells:,} cells"
        lines += [f"Cleaned   {corrected} corrected, {pairs} pairs to review"]
    if metrics := summary["metrics"]:
        lines += [
            "Metrics   precision {precision:.4f}, recall {recall:.4f}, F1 {f1:.4f}".format(
                **metrics
            )
        ]
    return lines


def _taught(summary: Mapping[str, Any]) -> list[str]:
    """Return the lines on what the verdicts have changed, and on what they measure."""
    verdicts, measured, lines = summary["verdicts"], summary.get("measured") or {}, []
    changed = summary.get("learned", {}).get("other_pairs_changed", 0)
    if verdicts["applied"] or changed:
        lines.append(f"Verdicts  {verdicts['applied']:,} applied")
    if any(phase["phase"] == "Teach" for phase in summary["phases"]):
        lines.append(f"Learned   the answers changed {changed:,} other pairs")
    for key, label in (("precision", "precision"), ("recall", "recall among the scored pairs")):
        if found := measured.get(key):
            text = "{estimate:.3f} (90% interval {low:.3f} to {high:.3f}, from {answers:,} answers)"
            lines.append(f"Measured  {label} {text.format(**found)}")
    if verdicts["applied"] and measured and not measured["precision"]:
        lines.append("Measured  nothing yet: answer more of the review, from the top")
    for one in measured.get("thresholds", []):
        if one.get("precision") is not None and one["recall"] is not None:
            shares = f"precision {one['precision']:.2f}, recall {one['recall']:.2f}"
            lines.append(f"{'':10}at {one['threshold']:g}: {one['pairs']:,} pairs, {shares}")
    return lines


def _understood(summary: Mapping[str, Any]) -> list[str]:
    """The kind of entity and each column's role, in a few lines."""
    if "roles" not in summary:  # A result of format 1 has none.
        return []
    roles, ignored = summary["roles"], summary["ignored"]
    used = [name for name in summary["evidence_columns"] if name not in ignored]
    lines = [f"Entity    {summary['entity']}"]
    for label, names in (("Roles", used), ("Ignored", ignored)):
        listed = [f"{name[:WIDEST_CELL]}={roles[name]}" for name in names[:MOST_ROLES]]
        more = [f"and {len(names) - MOST_ROLES:,} more"] if names[MOST_ROLES:] else []
        indents = {"initial_indent": f"{label:10}", "subsequent_indent": " " * 10}
        # A line may break between two columns, but not within a name.
        text = ", ".join([*listed, *more]).replace(" ", "\0").replace(",\0", ", ")
        lines += [line.replace("\0", " ") for line in textwrap.wrap(text, 100, **indents)]  # type: ignore[arg-type]
    return lines


def say(*lines: str) -> None:
    _say("\n".join(lines), sys.stdout)


def table(rows: Iterable[Sequence[object]], widths: Sequence[int] | None = None) -> None:
    """In columns. Given their widths, each row is shown as soon as it comes."""
    for line in aligned(rows, widths):
        say(line)


def aligned(rows: Iterable[Sequence[object]], widths: Sequence[int] | None = None) -> Iterator[str]:
    """Yield a line for each row, with its cells in columns."""
    texts: Iterable[list[str]] = (
        ["" if cell is None else str(cell).replace("\n", r"\n") for cell in row] for row in rows
    )
    if widths is None:
        texts = list(texts)
        widths = [min(max(map(len, cells)), WIDEST_CELL) for cells in zip(*texts, strict=True)]
    for cells in texts:
        yield "  ".join(map(str.ljust, cells, widths)).rstrip()


def _reused(phases: list[dict[str, Any]]) -> str:
    names = [phase["phase"] for phase in phases if phase["reused"]]
    listed = ", ".join(dict.fromkeys(names))
    return f"{len(names)} of {len(phases)} phases: {listed}" if names else "nothing"


def plugins(registry: Registry) -> None:
    lines = []
    for kind in KINDS:
        lines += [f"{kind.kind}s".upper()]
        for entry in (entry for entry in registry.entries if issubclass(entry.plugin, kind)):
            lines += [f"  {entry.plugin.name} ({entry.package} {entry.version})"]
            lines += _wrapped((entry.plugin.__doc__ or "").strip().partition("\n")[0], 6)
            settings = entry.plugin.settings_class()
            for name, field in settings.model_fields.items():
                default = (
                    "(required)"
                    if field.is_required()
                    else json.dumps(field.get_default(call_default_factory=True), default=str)
                )
                lines += _wrapped(f"{name}: {default}  {meaning_of(settings, name)}", 8)
        lines += [""]
    _say("\n".join([*lines, "METHODS", f"  {', '.join(registry.methods)}"]), sys.stdout)
    for fault in registry.faults:
        note(fault)


def _wrapped(text: str, indent: int) -> list[str]:
    return textwrap.wrap(
        text, 100, initial_indent=" " * indent, subsequent_indent=" " * (indent + 4)
    )
