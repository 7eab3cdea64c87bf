"""Shows how the tokens of one pair were aligned, for `Explain`."""

from pipeline.api import Match, Pairs, token_lists

from .alignment.aligner import AlignmentBuffer
from .features.records import PackedRecords
from .features.table_model import OTHER_FIELDS, TableModel


def matches(pair: Pairs) -> list[Match]:
    """Return each token of the pair with its partner, if any, and its weight and credit."""
    left, right = (token_lists(pair.tokens)[record] for record in pair.table.row(0))
    tokens = left + right
    buffer = AlignmentBuffer.allocate(len(tokens) + 1)
    if not tokens:
        return []
    records = PackedRecords.of(pair.tokens, pair.all_records.size).only(pair.members)
    columns = pair.records["cells"].struct.fields
    records.measure(pair.table, TableModel(len(columns), [OTHER_FIELDS]), buffer=buffer)

    def partner(at: int) -> int | None:
        """Return the index of a token's partner, or None if no single token matched it."""
        if 0 < buffer.credit[at] < 1:
            return int(buffer.partner[at])
        others = range(len(left), len(tokens)) if at < len(left) else range(len(left))
        return next((there for there in others if tokens[there] == tokens[at]), None)

    aligned = []
    shown = set()
    for at, token in enumerate(tokens):
        if at not in shown:
            there = partner(at)
            shown.add(there)
            both = token, None if there is None else tokens[there]
            one, other = both if at < len(left) else both[::-1]
            aligned.append(Match(one, other, float(buffer.weight[at]), float(buffer.credit[at])))
    return aligned
