"""The search of the `neighbours` blocker."""

import math
from typing import Any, NamedTuple

import numpy as np

from pipeline.api import Array, Ragged, Table, compiled_bare, inlined, runs

from .index import LEVEL_BITS, LEVELS, LEVELS_TO_HALVE, SIZE_SHIFT, Layout

# Of a larger block, a record reads the entries around its own. All read the first few, so that
# a crowd of copies has records in common.
WINDOW, HUBS = 120, 4
ALWAYS_READ, LEFT_UNREAD = 60, 0.2  # entries, and the share of weight that is not worth more
FAR_ONES = 6
LEAST_NEAR, LEAST_FAR, MOST_BACKGROUND = 0.05, 0.11, 0.2
SLOT_BITS = 20
SLOTS = 2**SLOT_BITS
WEIGHTS = 0.5 ** (np.arange(LEVELS) / LEVELS_TO_HALVE / 2)  # the square root of each level's


class Room(NamedTuple):
    """For one record at a time."""

    table: Array  # a hash table of slots
    ranked: Array
    far: Array  # in the order in which they were found
    places: Array  # of each slot in the table
    others: Array  # by slot
    sums: Array  # by slot
    worth: Array  # of each ranked block


def nearest(
    references: Table, index: Array, layout: Layout, sources: Array, count: int, budget: int
) -> Table:
    """Each record with its `count` nearest, and with a few more that are ever further off.

    The far ones join up a large cluster, whose members' nearest are only their closest copies.
    """
    rows = np.arange(references.height)
    order = np.sort(references["record"].to_numpy().astype(np.int64) << 31 | rows)
    starts = runs(order >> 31)
    blocks = Ragged(starts, references["block"].to_numpy()[order & 2**31 - 1])
    records = order[starts[:-1]] >> 31
    rivals = np.stack([records, records + 1], axis=1)  # the range that it is never paired with
    if len(sources):
        source = np.searchsorted(sources, records, "right")
        rivals = np.append(sources, layout.size)[np.stack([source - 1, source], axis=1)]

    most = budget + WINDOW + count + FAR_ONES
    table = np.zeros(4 << most.bit_length(), np.uint32)
    room = Room(table, *np.zeros((4, most), np.int64), *np.zeros((2, most)))
    found = np.empty((3, len(records) * (count + FAR_ONES)), np.uint32)
    pairs = search(records, blocks, rivals, index, layout, count, budget, room, found)
    return Table(dict(zip(["left", "right", "closeness"], found[:, :pairs], strict=True)))


@compiled_bare
def search(
    records: Array,
    blocks: Ragged,
    rivals: Array,
    index: Array,
    layout: Layout,
    count: int,
    budget: int,
    room: Room,
    found: Array,
) -> int:
    pairs = 0
    for number in range(len(records)):
        kept = touched = 0
        for at in range(blocks.starts[number], blocks.starts[number + 1]):
            touched ^= index[_start(blocks.values[at])]  # here, the waits for memory overlap
        room.places[0] = touched
        for at in range(blocks.starts[number], blocks.starts[number + 1]):
            kept = _insert(blocks.values[at], room.ranked, kept, budget // 2)
        seen = _gather(records[number], kept, index, layout, budget, room)

        least, kept, far = LEAST_NEAR, 0, 0
        for slot in range(np.uint64(1), np.uint64(seen + 1)):
            other = (room.others[slot] >> LEVEL_BITS) * layout.unscramble & layout.record_mask
            is_rival = (rivals[number, 0] <= other) & (other < rivals[number, 1])
            closeness, room.others[slot] = room.sums[slot] * (1 - is_rival), other
            order = -int(closeness * (1 << 30)) << SLOT_BITS | np.int64(slot)
            room.table[np.uint64(room.places[slot])], room.sums[slot] = 0, 0.0
            room.far[np.uint64(far)], far = order, far + (closeness >= LEAST_FAR)
            if closeness > least:
                kept = _insert(order, room.ranked, kept, count)
                least = _closeness(room.ranked[count - 1]) if kept == count else least

        # What is passed on is how far a neighbour stands out from the last of the nearest.
        scale, step = 40 / (min(least, MOST_BACKGROUND) + 0.025), count
        for _ in range(FAR_ONES):
            step += step // 2 + 1
            room.ranked[kept], kept = room.far[min(step, far)], kept + (step < far)
        for order in room.ranked[:kept]:
            found[0, pairs], found[1, pairs] = records[number], room.others[order & SLOTS - 1]
            found[2, pairs], pairs = min(255, int(scale * _closeness(order))), pairs + 1
    return pairs


@inlined
def _gather(record: int, blocks: int, index: Array, layout: Layout, budget: int, room: Room) -> int:
    """Add up what one record shares with others, from slot 1 on. Returns how many there are."""
    seen = read = 0
    unread, mask = 0.0, np.uint64(len(room.table) - 1)
    for rank in range(blocks):
        size, weight = room.ranked[rank] >> SIZE_SHIFT, WEIGHTS[room.ranked[rank] & LEVELS - 1]
        room.worth[rank] = math.log(1 + (layout.size + 300) / size) * weight
        unread += room.worth[rank] * weight
    enough = unread * LEFT_UNREAD

    for rank in range(blocks):
        block, worth = room.ranked[rank], room.worth[rank]
        start, size, skipped = _start(block), block >> SIZE_SHIFT, 0
        if read >= budget or (unread < enough and read + size > ALWAYS_READ):
            break
        read, unread = read + min(size, WINDOW), unread - worth * WEIGHTS[block & LEVELS - 1]
        if size > WINDOW:
            middle = _position(record, index, start, start + size, layout) - start
            skipped = max(0, min(middle - WINDOW // 2, size - WINDOW))
        for step in range(min(size, WINDOW)):
            entry = index[np.uint64(start + step + skipped * (step >= HUBS))]
            other = entry & layout.record_mask << LEVEL_BITS
            place = np.uint64(other >> LEVEL_BITS) & mask
            while (room.table[place] != 0) & (room.others[room.table[place]] != other):
                place = (place + np.uint64(1)) & mask
            is_new = room.table[place] == 0
            seen += is_new
            slot = np.uint32(room.table[place] | seen * is_new)
            room.table[place], room.places[slot], room.others[slot] = slot, place, other
            room.sums[slot] += worth * WEIGHTS[np.uint64(entry & LEVELS - 1)]
    return seen


@inlined
def _start(block: int) -> int:
    return (block & (1 << SIZE_SHIFT) - 1) >> LEVEL_BITS


@inlined
def _closeness(order: int) -> float:
    return -(order >> SLOT_BITS) / (1 << 30)


@inlined
def _insert(value: Any, ranked: Array, count: int, most: int) -> int:
    """Keep the least `most` values in order. Returns how many there are."""
    if count == most and value > ranked[count - 1]:
        return count
    at, one = np.uint64(min(count, most - 1)), np.uint64(1)
    while at and ranked[at - one] > value:
        ranked[at] = ranked[at - one]
        at -= one
    ranked[at] = value
    return min(count + 1, most)


@inlined
def _position(record: int, index: Array, start: int, end: int, layout: Layout) -> int:
    wanted = record * layout.scramble & layout.record_mask
    while start < end:
        middle = (start + end) >> 1
        before = index[middle] >> LEVEL_BITS & layout.record_mask < wanted
        start, end = (middle + 1, end) if before else (start, middle)
    return start
