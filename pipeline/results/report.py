"""report.html: one page that needs nothing else, and is small for any input."""

import base64
import contextlib
import datetime
import functools
import hashlib
import math
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipeline.graph.declarations import Graph
from pipeline.phases.reporting.survey import SURE
from pipeline.reading.snapshots import Snapshot
from pipeline.records.differences import cut
from pipeline.storage.location import Location
from pipeline.storage.node_folders import private_folder

REPORT = "report.html"
MOST_ROWS, LONGEST_TEXT = 200, 600
SIZES = {"1": 1, "2": 2, "3": 3, "4 to 5": 5, "6 to 10": 10, "11 to 100": 100, "over 100": 2**32}
CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def write_report(location: Location, graph: Graph, summary: Mapping[str, Any]) -> None:
    sizes, seconds = Counter[str](), Counter[str]()
    for size, clusters in summary["cluster_sizes"].items():
        sizes[next(label for label in SIZES if int(size) <= SIZES[label])] += clusters
    for phase in summary["phases"]:
        seconds[phase["phase"]] += phase["seconds"]
    survey, weighed = graph.survey.outcome(), graph.weigh.outcome()
    text = report_template().render(
        title=", ".join(source.name for source in graph.plan.sources),
        inputs=[_input_name(source.location) for source in graph.plan.sources],
        written=datetime.datetime.now(datetime.UTC),
        workbook=graph.plan.folder.free_workbook(),
        suffix=graph.plan.settings.format,
        summary=summary,
        survey=survey,
        showcase=graph.showcase.outcome().lists,
        listings=graph.listings.outcome(),
        weighed=weighed,
        weights={name: weight for weight in weighed.weights for name in weight.columns},
        heaviest=max((weight.lost + weight.gained for weight in weighed.weights), default=0),
        # The score chart has a step for each power of ten, and one for a single pair.
        steps=len(str(max(map(max, survey.scores)))) + 1,
        sizes={label: sizes[label] for label in SIZES},
        seconds=seconds,
    )
    location.write(text.encode())


def _input_name(location: Location) -> str:
    return f"a database ({location.label})" if isinstance(location, Snapshot) else location.name


@functools.cache
def report_template() -> Any:
    import jinja2

    compiled = None
    with contextlib.suppress(OSError):  # Compiling takes longer than filling the page in.
        compiled = jinja2.FileSystemBytecodeCache(str(private_folder("pages")))
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        bytecode_cache=compiled,
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "count": "{:,}".format,
        "counted": counted,
        "share": _share,
        "score": score_text,
        "cut": cut,
        "log10": math.log10,
        "digest": _digest,
    }
    style, script = (
        Path(__file__).with_suffix(suffix).read_text(encoding="utf-8") for suffix in (".css", ".js")
    )
    constants = {"style": style, "script": script, "most_rows": MOST_ROWS, "sure": SURE}
    return pages.get_template(REPORT, globals=constants)


def counted(number: int, one: str, many: str | None = None) -> str:
    """Return a number with its noun, as in "1 record" and "1,200 records"."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def _share(part: float, whole: float) -> str:
    """Return a percentage that is 0% only for none, and 100% only for all."""
    if not whole:
        return "\N{EN DASH}"
    rounded = f"{part / whole:.0%}"
    if part in (0, whole):
        return rounded
    return {"0%": "under 1%", "100%": "over 99%"}.get(rounded, rounded)


def score_text(score: float, places: int = 2) -> str:
    """Round down, so that a score under the threshold never reads as one that reaches it."""
    return f"{math.floor(round(score * 10**places, 4)) / 10**places:.{places}f}"


def _digest(text: str) -> str:
    """Return the hash by which a content security policy allows an inline style or script."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _printable(value: object) -> object:
    if type(value) is not str:
        return value
    return CONTROLS.sub("\N{REPLACEMENT CHARACTER}", cut(value, LONGEST_TEXT))
