"""Golden: one best record for each cluster."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from pipeline.api import (
    Array,
    Mistake,
    Ragged,
    Rule,
    Table,
    Work,
    cells_of,
    distinct,
    rewritten_where,
    runs,
    suggest,
)
from pipeline.flow.arrays import stable_order
from pipeline.phases.cleaning.clean import with_corrections
from pipeline.protocols.outcomes import Saved
from pipeline.records.addresses import addresses
from pipeline.records.conventions import detect_conventions
from pipeline.records.names import as_given, or_null, record_name
from pipeline.records.restrictions import is_restriction
from pipeline.values.sameness import same_value


@dataclass(frozen=True)
class Golden(Saved):
    columns: list[str]


def golden(
    work: Work,
    default: Rule,
    rules: Mapping[str, Rule],
    corrections: Saved,
    day_first: bool | None,
    decimal_comma: bool | None,
) -> Golden:
    """Return each cluster's `value N` for column N, and the member that is its `origin N`."""
    header = work.header
    # With a single source, a golden record also gets an id: the name of its cluster.
    homes = {"cells", "carried"} if work.has_several_sources else {"cells", "carried", "id"}
    columns = [name for name, (home, _) in header.items() if home in homes]
    if unknown := rules.keys() - columns:
        name = min(unknown)
        raise Mistake(f"There is a rule for {name!r}, which is no column. {suggest(name, columns)}")

    # Each column gets its own copy of its rule, to hold the convention that it parses by.
    merged = [name for name in columns if header[name][0] != "id"]
    fitted = {name: copy.copy(rules.get(name, default)) for name in merged}
    parsed = _parsed_columns(work, fitted)
    conventions = detect_conventions(work, sorted(set(parsed.values())), day_first, decimal_comma)
    for name, other in parsed.items():
        fitted[name].convention = conventions.by_column[other]
    # The default rule takes its columns at once, unless it could tell them apart.
    alike = [n for n in merged if not (n in rules or n in parsed or default.needs_cells)]
    batches = [*([name] for name in merged if name not in alike), *([alike] if alike else [])]
    roles, named = work.roles, record_name(work.has_several_sources)
    restrictions = {name: is_restriction(name, roles.get(name, "other")) for name in merged}
    # A column with a rule of its own keeps its value, and the rest of its address follows it.
    followers = [
        (sorted(address, key=lambda name: name not in rules), set(address) - rules.keys())
        for address in addresses(roles)
    ]

    def merge(part: Table) -> Table:
        starts = runs(part["cluster"].to_numpy())
        part = with_corrections(part, corrections.rows).with_columns(name=named)
        found = part["cluster", "size"][starts[:-1]].with_columns(
            cluster_name=part["name"].filter(part["names_it"]),
            members=_listed(part["name"], starts),
        )
        part = _most_typical_first(part.drop("confidence", "size", "certainty", "names_it"))
        cells = as_given(part, header)
        # Clusters and records are relabelled by position, so a rule's choices need no join.
        members = part.select(
            "source",
            cluster=pl.col("cluster").rle_id(),
            record=pl.int_range(pl.len(), dtype=pl.UInt32),
            cells=Table(cells).to_struct(),
        )
        offered = {name: or_null(cells[name]) for name in merged}
        for name in merged:
            if name not in rules and (test := restrictions[name]) is not None:
                offered[name] = _only_restrictions(members["cluster"], offered[name], test)
        chosen: dict[str, tuple[pl.Series, pl.Series]] = {}
        for names in batches:
            batch = {name: offered[name] for name in names}
            chosen |= _chosen(fitted[names[0]], members, batch, found.height)
        for address, following in followers:
            wanted = [(cells[name], chosen[name][0]) for name in address]
            rows = _best_address(members["cluster"], wanted)
            for name in following:
                values = cells[name].gather(rows)
                chosen[name] = values, rows.set(values == "", None)

        added: list[pl.Series] = []
        for number, name in enumerate(columns):
            values = origins = found["cluster_name"]
            if name in chosen:
                values, rows = chosen[name]
                origins = part["name"].gather(rows).fill_null("")
            added += [values.alias(f"value {number}"), origins.alias(f"origin {number}")]
        return found.hstack(added)

    saved = work.save(work.members.map(merge), key="cluster")
    return Golden(saved, columns, notes=conventions.notes)


def _listed(names: pl.Series, starts: Array) -> pl.Series:
    """Join each cluster's names with semicolons. Grouping them is slower."""
    escaped = rewritten_where(names, r"[;\\]", lambda some: some.str.replace_all(r"[;\\]", r"\$0"))
    offsets, text = Ragged.of(escaped + ";")
    return Ragged(offsets[starts], text).column(pl.String).str.strip_suffix(";")


def unlisted(members: pl.Series) -> pl.Series:
    """Return the list of names that each golden record's `members` has."""
    if not members.str.contains("\\", literal=True).any():
        return members.str.split(";")
    names = members.str.extract_all(r"(?s)(\\.|[^;\\])+")
    return names.list.eval(pl.element().str.replace_all(r"(?s)\\(.)", "$1"))


def _parsed_columns(work: Work, rules: Mapping[str, Rule]) -> dict[str, str]:
    """Map each column whose rule parses dates or amounts to the column that holds those."""
    parsed = {name: other for name, rule in rules.items() if (other := rule.reads(name))}
    for name, other in parsed.items():
        if other not in work.header:
            rule = rules[name].name
            raise Mistake(f"The rule {rule} goes by {other!r}, but there is no such column.")
    return parsed


def _only_restrictions(
    clusters: pl.Series, values: pl.Series, is_restriction: pl.Expr
) -> pl.Series:
    """In a cluster that has an opt-out, blank all other values, so that it survives."""
    restricts = values.to_frame("value").select(is_restriction.fill_null(False)).to_series()
    restricted = clusters.is_in(clusters.filter(restricts).implode())
    return values.set(restricted & ~restricts, None)


def _best_address(clusters: pl.Series, columns: list[tuple[pl.Series, pl.Series]]) -> pl.Series:
    """Return, for each cluster, the member whose address best fits the chosen values.

    `columns` has the members' cells and the clusters' chosen values. The first column decides which
    address is meant. Among its spellings, the member with most of the other values wins.
    """
    equal = [(cells == chosen.gather(clusters)) & (cells != "") for cells, chosen in columns]
    cells, chosen = columns[0]
    cluster, is_equal = clusters.to_numpy(), equal[0].to_numpy()
    others = np.sum([one.to_numpy() for one in equal[1:]], axis=0)
    filled = np.sum([(cells != "").to_numpy() for cells, _ in columns], axis=0)
    starts = runs(cluster)[:-1]
    # Another spelling can win only if it has more of the other values than any exact one.
    to_beat = np.maximum.reduceat(np.where(is_equal, others, -1), starts)[cluster]
    alike, rows = is_equal.copy(), np.flatnonzero((others > to_beat) & (cells != "").to_numpy())
    if len(rows):
        alike[rows] = same_value(cells.gather(rows), chosen.gather(cluster[rows])).to_numpy()
    base = len(columns) + 1  # The four criteria are the digits of one number, which sorts fast.
    fit = ((alike * base + others) * base + is_equal) * base + filled
    return pl.Series(_descending(fit, cluster)[starts], dtype=pl.UInt32)


def _descending(numbers: Array, clusters: Array) -> Array:
    """Return the order of rows by cluster, then from the greatest number. Ties keep theirs."""
    places = clusters.astype(np.int64) * (numbers.max(initial=0) + 1) - numbers
    return np.argsort(places, kind="stable")


def _most_typical_first(members: Table) -> Table:
    """Sort each cluster's members by how many cells they share with it, then by length.

    Rules break ties by this order, so tied values all come from one member.
    """
    cluster, (votes, length) = members["cluster"].hash(), np.zeros((2, members.height), np.int64)
    for cells in cells_of(members).values():
        _, spelling = distinct((cells.hash() ^ cluster).to_numpy())
        lengths = cells.str.len_bytes().to_numpy()
        votes += np.bincount(spelling)[spelling] * (lengths > 0)
        length += lengths
    by_length = stable_order(length.max(initial=0) - length)
    by_votes = stable_order(votes.max(initial=0) - votes, by_length)
    return members.gather(stable_order(members["cluster"].to_numpy(), by_votes))


def _chosen(
    rule: Rule, members: Table, columns: Mapping[str, pl.Series], clusters: int
) -> dict[str, tuple[pl.Series, pl.Series]]:
    """Apply a rule, and return for each column each cluster's value and the member that has it.

    The rule sees one long column, in which each of these has clusters and records of its own.
    """
    turns = np.arange(len(columns), dtype=np.uint32)
    given = members if rule.needs_cells else members.drop("cells")
    stacked = pl.concat(
        [given.drop("cluster", "record")] * len(columns), rechunk=True
    ).with_columns(
        cluster=np.add.outer(turns * clusters, members["cluster"].to_numpy()).ravel(),
        record=pl.int_range(pl.len(), dtype=pl.UInt32),
        value=pl.concat(columns.values(), rechunk=True),
    )
    chosen = rule.merge(stacked).cast({"record": pl.UInt32}).rechunk()
    rows = np.full(clusters * len(columns), chosen.height, np.uint32)
    rows[chosen["cluster"].to_numpy()] = np.arange(chosen.height)
    values, records = (chosen[name].gather(rows, null_on_oob=True) for name in ("value", "record"))
    values, records = values.fill_null(""), records % members.height
    return {
        name: (values.slice(turn * clusters, clusters), records.slice(turn * clusters, clusters))
        for turn, name in enumerate(columns)
    }
