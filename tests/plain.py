"""Plain twins of the default method's compiled loops. They are slow, and easy to check by eye."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import combinations, pairwise

import polars as pl
from rapidfuzz.distance import OSA

from dwm_comparators.calibrated.features import pair_feature
from dwm_tokenizers import scanning

SHAPES = {
    "word": r"\D+",
    "short number": r"\d{1,4}",
    "date": r"(1[5-9]|20)\d\d[01]\d[0-3]\d",
    "long number": r"\d+",
    "coordinate": r"-?[\d.]+°",
    "measure": r"[\d.]*\d[^\d.]{2,3}",
    "amount": r"\d*\.\d*",
    "code": r".+",
}


def shape(text):
    return next(name for name, pattern in SHAPES.items() if re.fullmatch(pattern, text))


@dataclass
class Token:
    text: str
    column: int
    place: int
    cell_length: int
    frequency: int
    credit: float = 0.0
    mate: "Token | None" = None

    @property
    def emphasis(self):
        return 1 / math.sqrt((1 + self.place / 6) * (1 + self.cell_length / 8))


def tokens_of(records):
    """From records that are lists of cells."""
    cells = [[cell.split() for cell in record] for record in records]
    frequency = Counter(word for record in cells for cell in record for word in cell)
    return [
        [
            Token(word, column, place, len(cell), frequency[word])
            for column, cell in enumerate(record)
            for place, word in enumerate(cell)
        ]
        for record in cells
    ]


def likeness(one, other):
    shapes, facing = {shape(one.text), shape(other.text)}, one.column == other.column
    if shapes & {"amount", "coordinate"} and facing and one.cell_length == 1:
        if shapes & {"word", "code", "measure"}:
            return 0
        a, b = (float(token.text.rstrip("°")) for token in (one, other))
        if "coordinate" in shapes:
            return 0.9 if abs(a - b) < 0.025 else 0.5 if abs(a - b) < 0.15 else 0
        return 0.7 if abs(a - b) < 0.02 * (a + b) else 0.35 if abs(a - b) < 0.12 * (a + b) else 0
    if shapes == {"measure"}:
        return 0
    short, long = sorted((one.text, other.text), key=len)
    lettered, beside = "word" in shapes, facing and abs(one.place - other.place) <= 2
    if len(short) == 1:
        return 0.5 * (beside and lettered and long.startswith(short))
    edits, allowed = OSA.distance(short, long), 1 + (len(long) >= (6 if lettered else 10))
    if edits <= allowed and len(long) >= (3 if lettered else 4):
        return (0.85 if lettered and len(long) > 3 else 0.6) - 0.2 * (edits - 1)
    if shapes == {"date"}:
        return 0.9 * (short == long[:4] + long[6:] + long[4:6])
    at_an_end = long.startswith(short) or long.endswith(short)
    if len(short) >= 4 and (at_an_end if lettered else short in long):
        return 0.65
    abbreviates = len(short) < len(long) and re.match(".*".join(map(re.escape, short)), long)
    return 0.55 * bool(lettered and abbreviates and (beside or len(short) > 2))


def align(left, right):
    for own, others in ((left, right), (right, left)):
        for token in own:
            token.credit = float(any(token.text == other.text for other in others))
    for own, others in ((left, right), (right, left)):
        for first, second in pairwise(own):
            if second.place and min(first.credit, second.credit) == 0:
                for other in others:
                    if other.text == first.text + second.text:
                        first.credit = second.credit = other.credit = 1.0
    unmatched = [[token for token in side if token.credit < 1] for side in (left, right)]
    for one in unmatched[0]:
        for other in unmatched[1]:
            for token, mate in ((one, other), (other, one)):
                if (credit := likeness(one, other)) > token.credit + 1e-6:
                    token.credit, token.mate = credit, mate


def measure(left, right, records):
    """The similarity of two aligned records, and some of their amounts as if in one field."""

    def weight(token, side):
        frequency = max(token.frequency, token.mate.frequency if token.mate else 0)
        rarity = math.log(1 + (records + 300) / frequency) / math.log(records + 301)
        return rarity / sum(other.text == token.text for other in side)

    shares, sums, unfound = [], Counter(), []
    for side, others in ((left, right), (right, left)):
        weights = [weight(token, side) for token in side]
        stressed = [token.emphasis * own for token, own in zip(side, weights, strict=True)]
        earned = sum(token.credit * own for token, own in zip(side, stressed, strict=True))
        shares.append(earned / (sum(stressed) or 1))
        unfound.append(0)
        for token, own in zip(side, weights, strict=True):
            sums[pair_feature.AGREED] += own * token.credit / 2
            if 0 < token.credit < 1:
                both = min(token.frequency, token.mate.frequency) > 2
                sums[pair_feature.NEAR_ESTABLISHED if both else pair_feature.NEAR] += own / 2
            elif not token.credit and any(other.column == token.column for other in others):
                unfound[-1] += own
            elif not token.credit:
                sums[pair_feature.UNOPPOSED] += own
    sums[pair_feature.CONFLICT] = sums[pair_feature.LIGHTER_UNMATCHED] = min(unfound)
    sums[pair_feature.HEAVIER_UNMATCHED] = max(unfound)
    return math.sqrt(math.prod(shares)), sums


def keys(tokens):
    """Of a record in a table that is too small for any token to be too common."""
    words = Counter(token.text for token in tokens)
    found = {*words, frozenset(word for word, count in words.items() if count % 2)}
    found |= {a.text + b.text for a, b in pairwise(tokens) if b.place}
    for token in tokens:
        half = max(4, len(token.text) // 2)
        if len(token.text) > 4 and token.frequency <= 12:
            found |= {("head", token.text[:half]), ("tail", token.text[-half:])}
    common = sorted({token.text for token in tokens if token.frequency > 12})
    return found | set(combinations(common, 2))


def closeness(entries, records):
    """From (key, record, weight), each pair's sum over the keys that it shares."""
    blocks, sums = defaultdict(dict), Counter()
    for key, record, weight in entries:
        blocks[key][record] = max(weight, blocks[key].get(record, 0))
    for block in blocks.values():
        for one, other in combinations(block, 2):
            shared = math.log(1 + (records + 300) / len(block)) * math.sqrt(
                block[one] * block[other]
            )
            sums[one, other] = sums[other, one] = sums[one, other] + shared
    return sums


def view(me, you, similarity):
    """The first of `me`'s views of a pair, from the similarity of all pairs, both ways round."""
    mine, yours = ({b: s for (a, b), s in similarity.items() if a == end} for end in (me, you))
    ranked, own = sorted(mine, key=lambda other: (-mine[other], other)), mine[you]
    others = [mine[other] for other in ranked if other != you]
    top = [other for other in ranked[:10] if other != you]
    bridges = {other: min(mine[other], yours[other]) for other in top if other in yours}
    return [
        math.sqrt(sum(value > own for value in others)) / 3,
        own - max(others, default=0),
        own - max((value for value in others if value <= own), default=0),
        *(mine[ranked[rank]] if rank < len(ranked) else 0 for rank in (2, 5, 11)),
        sum(mine[o] * bridges[o] for o in bridges) / (sum(mine[o] ** 2 for o in top) + 0.05),
        max(bridges.values(), default=0),
    ]


def average_link(scores, least, expected, rivals):
    clusters = [{record} for record in {record for pair in scores for record in pair}]

    def mean(one, other):
        between = [score for (a, b), score in scores.items() if {a, b} & one and {a, b} & other]
        labels = [rivals[record] for record in one | other if record in rivals]
        fewer, more = sorted((len(one), len(other)))
        allowed = len(set(labels)) == len(labels)
        return (
            allowed
            * sum(between)
            / max(len(between), min(fewer, (4 * fewer) ** 0.5) * min(more, expected))
        )

    while (
        len(clusters) > 1
        and mean(*(best := max(combinations(clusters, 2), key=lambda two: mean(*two)))) >= least
    ):
        clusters = [cluster for cluster in clusters if cluster not in best] + [best[0] | best[1]]
    return clusters


def words(cell):
    """Polars runs the pattern, since `re` knows no scripts."""
    unspaced = scanning.UNSPACED_SCRIPTS
    pattern = (
        rf"[{unspaced}]+(?: [{unspaced}]+)*|-?\d+(?:\.\d+)?°"
        rf"|\d+\.\d+[a-z]*\b|[\p{{L}}\p{{N}}\p{{M}}--[{unspaced}]]+"
    )
    for word in pl.Series([cell.replace("²", "ª")]).str.extract_all(pattern)[0]:
        word = word.replace("ª", "²")  # which is a letter to us, but no word character to `\b`
        if pl.Series([word]).str.contains(f"^[{unspaced}]")[0]:
            joined = word.replace(" ", "")
            yield from (joined[at : at + 2] for at in range(max(1, len(joined) - 1)))
        else:
            yield ((word.lstrip("0") or "0") if word.isdecimal() else word)[:40]
