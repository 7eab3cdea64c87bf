"""Finds each record's nearest neighbours, by adding up the weights of the keys that they share.

The inner loops multiply by flags and advance counters by them, where an `if` would be plainer. The
CPU would often mispredict those branches.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pipeline.api import Array, Ragged, Table, inlined, precompiled, prefetch

from .index import (
    LEVEL_BITS,
    LEVELS,
    LEVELS_TO_HALVE,
    RARITY_PRIOR,
    SIZE_SHIFT,
    IndexLayout,
    record_of,
)

# In a block larger than WINDOW, a record reads only the entries around its own, and the first HUBS.
# All records read those, which connects a large group of copies.
WINDOW, HUBS = 120, 4
# A record stops reading once it has read ALWAYS_READ entries and only the share LEFT_UNREAD of its
# keys' weight remains.
ALWAYS_READ, LEFT_UNREAD = 60, 0.2
FAR_NEIGHBOURS = 6  # the maximum number of distant neighbours
MIN_NEAR, MIN_FAR = 0.05, 0.11  # the minimum closeness of each kind of neighbour
MAX_BACKGROUND = 0.2
PREFETCHED, ENTRIES_IN_A_CACHE_LINE = 32, 8
SLOT_BITS = 20
SLOTS = 2**SLOT_BITS
WEIGHTS = 0.5 ** (np.arange(LEVELS) / LEVELS_TO_HALVE / 2)  # the square root of each level's weight


class Limits(NamedTuple):
    """How far the search for one record goes."""

    neighbours: int
    budget: int  # how many entries it may read
    # With less than this share of its keys' weight unread, it meets no more new records.
    left_for_newcomers: float = 0.0


class SearchBuffer(NamedTuple):
    """A scratch buffer for the search, reused for each record.

    Each other record that the search meets gets the next slot, starting from 1.
    """

    table: Array  # a hash table from a record to its slot
    ranked: Array  # first the record's smallest blocks, and later its nearest neighbours
    far: Array  # the possible distant neighbours, in the order in which they were met
    hash_positions: Array  # by slot: its position in the hash table
    others: Array  # by slot: the record
    sums: Array  # by slot: the weight of the shared keys
    block_weight: Array  # the weight of each ranked block


def nearest(
    references: Table, index: Array, layout: IndexLayout, sources: Array, limits: Limits
) -> Table:
    """Return each record's nearest neighbours, and a few increasingly distant ones.

    The result has `left`, `right` and a `closeness` from 0 to 255. The distant neighbours connect a
    large cluster, in which a member's nearest are only its closest copies. `sources` holds the
    first record of each clean source.
    """
    records, blocks = _by_record(references)
    # The range of records that each is never paired with: itself, or its whole clean source.
    excluded = np.stack([records, records + 1], axis=1)
    if len(sources):
        borders = np.append(sources, [layout.size, 2**32])
        source = np.searchsorted(borders, records, "right")
        excluded = borders[np.stack([source - 1, source], axis=1)]

    capacity = limits.budget + WINDOW + limits.neighbours + FAR_NEIGHBOURS
    table = np.zeros(4 << capacity.bit_length(), np.uint32)
    buffer = SearchBuffer(
        table=table,
        ranked=np.zeros(capacity, np.int64),
        far=np.zeros(capacity, np.int64),
        hash_positions=np.zeros(capacity, np.int64),
        others=np.zeros(capacity, np.int64),
        sums=np.zeros(capacity),
        block_weight=np.zeros(capacity),
    )
    out = np.empty((3, len(records) * (limits.neighbours + FAR_NEIGHBOURS)), np.uint32)
    pairs = search(records, blocks, excluded, index, layout, limits, buffer, out)
    return Table(dict(zip(["left", "right", "closeness"], out[:, :pairs], strict=True)))


def _by_record(references: Table) -> tuple[Array, Ragged]:
    """Return the records that have references, and the blocks of each."""
    record, block = references["record"].to_numpy(), references["block"].to_numpy()
    first = record.min() if len(record) else np.uint32(0)
    counts = np.bincount(record - first)
    ends, blocks = counts.cumsum(), np.empty(len(block), np.int64)
    distribute(record.astype(np.uint32, copy=False), int(first), block, ends - counts, blocks)
    present = np.flatnonzero(counts)
    return present + int(first), Ragged(np.append(0, ends[present]), blocks)


@precompiled
def distribute(records: Array, first: int, blocks: Array, places: Array, out: Array) -> None:
    """Put each block at the next of its record's `places`, as a counting sort does."""
    for at in range(len(records)):
        out[places[records[at] - first]] = blocks[at]
        places[records[at] - first] += 1


@precompiled
def search(
    records: Array,
    blocks: Ragged,
    excluded: Array,
    index: Array,
    layout: IndexLayout,
    limits: Limits,
    buffer: SearchBuffer,
    out: Array,
) -> int:
    """Write left, right and closeness to the rows of `out`, and return the number of pairs."""
    pairs, count = 0, limits.neighbours
    for number in range(len(records)):
        following = min(number + 2, len(records))
        for at in range(blocks.starts[number + 1], blocks.starts[following]):
            _prefetch_block(blocks.values[at], index)
        kept = 0
        for at in range(blocks.starts[number], blocks.starts[number + 1]):
            kept = _insert(blocks.values[at], buffer.ranked, kept, limits.budget // 2)
        # The number of a record that is not in the index must not decide what it reads.
        own = records[number] if records[number] < layout.size else 0
        seen = _gather(own, kept, index, layout, limits, buffer)

        least = MIN_NEAR
        kept = 0
        far = 0
        for slot in range(np.uint64(1), np.uint64(seen + 1)):
            other = record_of(buffer.others[slot], layout)
            is_excluded = (excluded[number, 0] <= other) & (other < excluded[number, 1])
            closeness = buffer.sums[slot] * (1 - is_excluded)
            buffer.others[slot] = other
            order = -int(closeness * (1 << 30)) << SLOT_BITS | np.int64(slot)
            buffer.table[np.uint64(buffer.hash_positions[slot])] = 0
            buffer.sums[slot] = 0.0
            buffer.far[np.uint64(far)] = order
            far += closeness >= MIN_FAR
            if closeness > least:
                kept = _insert(order, buffer.ranked, kept, count)
                least = _closeness(buffer.ranked[count - 1]) if kept == count else least

        # The reported closeness is relative to that of the last of the nearest.
        scale = 40 / (min(least, MAX_BACKGROUND) + 0.025)
        step = count
        for _ in range(FAR_NEIGHBOURS):
            step += step // 2 + 1
            buffer.ranked[kept] = buffer.far[min(step, far)]
            kept += step < far
        for order in buffer.ranked[:kept]:
            out[0, pairs] = records[number]
            out[1, pairs] = buffer.others[order & SLOTS - 1]
            out[2, pairs] = min(255, int(scale * _closeness(order)))
            pairs += 1
    return pairs


@inlined
def _gather(
    record: int,
    blocks: int,
    index: Array,
    layout: IndexLayout,
    limits: Limits,
    buffer: SearchBuffer,
) -> int:
    """Sum the weight that a record shares with each other one, and return how many it met."""
    seen = read = 0
    unread = 0.0
    mask = np.uint64(len(buffer.table) - 1)
    for rank in range(blocks):
        size = buffer.ranked[rank] >> SIZE_SHIFT
        weight = WEIGHTS[buffer.ranked[rank] & LEVELS - 1]
        buffer.block_weight[rank] = math.log(1 + (layout.size + RARITY_PRIOR) / size) * weight
        unread += buffer.block_weight[rank] * weight
    enough, too_little = unread * LEFT_UNREAD, unread * limits.left_for_newcomers

    for rank in range(blocks):
        block = buffer.ranked[rank]
        block_weight = buffer.block_weight[rank]
        start = _start(block)
        size = block >> SIZE_SHIFT
        skipped = 0
        is_optional = read + size > ALWAYS_READ
        if read >= limits.budget or (is_optional and unread < enough):
            break
        is_late = is_optional and unread < too_little
        read += min(size, WINDOW)
        unread -= block_weight * WEIGHTS[block & LEVELS - 1]
        if size > WINDOW:
            middle = _position(record, index, start, start + size, layout) - start
            skipped = max(0, min(middle - WINDOW // 2, size - WINDOW))
        for step in range(min(size, WINDOW)):
            entry = index[np.uint64(start + step + skipped * (step >= HUBS))]
            other = entry & layout.record_mask << LEVEL_BITS
            probe = np.uint64(other >> LEVEL_BITS) & mask
            while (buffer.table[probe] != 0) & (buffer.others[buffer.table[probe]] != other):
                probe = (probe + np.uint64(1)) & mask
            is_new = buffer.table[probe] == 0
            if is_late and is_new:
                continue
            seen += is_new
            slot = np.uint32(buffer.table[probe] | seen * is_new)
            buffer.table[probe] = slot
            buffer.hash_positions[slot] = probe
            buffer.others[slot] = other
            buffer.sums[slot] += block_weight * WEIGHTS[np.uint64(entry & LEVELS - 1)]
    return seen


@inlined
def _prefetch_block(block: int, index: Array) -> None:
    for at in range(0, min(block >> SIZE_SHIFT, PREFETCHED), ENTRIES_IN_A_CACHE_LINE):
        prefetch(index, _start(block) + at)


@inlined
def _start(block: int) -> int:
    return (block & (1 << SIZE_SHIFT) - 1) >> LEVEL_BITS


@inlined
def _closeness(order: int) -> float:
    return -(order >> SLOT_BITS) / (1 << 30)


@inlined
def _insert(value: Any, ranked: Array, count: int, capacity: int) -> int:
    """Insert into a sorted list of the `capacity` smallest values, and return its length."""
    if count == capacity and value > ranked[count - 1]:
        return count
    at, one = np.uint64(min(count, capacity - 1)), np.uint64(1)
    while at and ranked[at - one] > value:
        ranked[at] = ranked[at - one]
        at -= one
    ranked[at] = value
    return min(count + 1, capacity)


@inlined
def _position(record: int, index: Array, start: int, end: int, layout: IndexLayout) -> int:
    """Return where a record's own entry is in the block `start:end`, by binary search."""
    wanted = record * layout.scramble & layout.record_mask
    while start < end:
        middle = (start + end) >> 1
        before = index[middle] >> LEVEL_BITS & layout.record_mask < wanted
        start, end = (middle + 1, end) if before else (start, middle)
    return start
