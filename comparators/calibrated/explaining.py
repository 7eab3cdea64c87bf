"""What the aligner makes of one pair, for a person to read."""

from pipeline.api import Match, Pairs, token_lists

from .alignment import Pair
from .packing import pack
from .profile import OTHER_FIELDS, Profile
from .records import Records


def matches(pair: Pairs) -> list[Match]:
    left, right = (token_lists(pair.tokens)[record] for record in pair.table.row(0))
    tokens, room = left + right, Pair.room(len(left) + len(right) + 1)
    if not tokens:
        return []
    records = Records.among(pack(pair.tokens, pair.all_records.size), pair.members)
    columns = pair.records["cells"].struct.fields
    records.measure(pair.table, Profile(len(columns), [OTHER_FIELDS]), room=room)

    def mate(at: int) -> int | None:
        """None also for a token that is found only when joined to its neighbour."""
        if 0 < room.credit[at] < 1:
            return int(room.mate[at])
        others = range(len(left), len(tokens)) if at < len(left) else range(len(left))
        return next((there for there in others if tokens[there] == tokens[at]), None)

    found, shown = [], set()
    for at, token in enumerate(tokens):
        if at not in shown:
            shown.add(there := mate(at))
            both = token, None if there is None else tokens[there]
            one, other = both if at < len(left) else both[::-1]
            found.append(Match(one, other, float(room.weight[at]), float(room.credit[at])))
    return found
