"""The classic method as one plain program, which blocks and scores afresh in every round.

It borrows only the plain twins of the comparator and the judge, and the block corrector's rules.
"""

import re
from collections import Counter, defaultdict
from itertools import combinations

import networkx as nx
from rapidfuzz.distance import OSA

from dwm_plugins.judges.entropy import quality
from pipeline.api import Token


def tokenize(text, compress, drop_repeats):
    if compress:
        pieces = (re.sub(r"\W", "", piece) for piece in text.upper().replace(",", " ").split())
        tokens = [piece for piece in pieces if piece]
    else:
        tokens = re.findall(r"\w+", text.upper())
    return list(dict.fromkeys(tokens)) if drop_repeats else tokens


def correct_globally(records, listed):
    frequency = Counter(token for tokens in records.values() for token in tokens)
    words = [word for word, _ in frequency.most_common() if word.isalpha() and len(word) >= 3]
    standards = [word for word in words if frequency[word] >= 5]
    mended = {
        word: next((other for other in standards if OSA.distance(word, other) == 1), word)
        for word in words
        if frequency[word] <= 3 and word not in listed
    }
    return {
        name: [mended.get(token, token) for token in tokens] for name, tokens in records.items()
    }


def link(records, comparator, beta, by_pairs, mu, mu_step, epsilon, epsilon_step):
    """Each id's cluster."""
    frequency = Counter(token for tokens in records.values() for token in tokens)
    records = {name: [Token(token) for token in tokens] for name, tokens in records.items()}
    for token in (token for tokens in records.values() for token in tokens):
        token.frequency = frequency[token]

    cluster_of, pool = {name: name for name in records}, set(records)
    while mu <= 1:
        blocks = defaultdict(set)
        for name in pool:
            usable = (t for t in records[name] if 2 <= t.frequency <= beta and len(t) >= 4)
            for key in combinations(sorted(t for t in usable if not t.isdigit()), 1 + by_pairs):
                blocks[key].add(name)
        pairs = {pair for block in blocks.values() for pair in combinations(sorted(block), 2)}
        links = [(a, b) for a, b in pairs if comparator.score(records[a], records[b]) >= mu - 1e-9]
        if not links:
            break
        for cluster in nx.connected_components(nx.Graph(links)):
            if quality([records[name] for name in cluster]) >= epsilon - 1e-9:
                cluster_of.update(dict.fromkeys(cluster, min(cluster)))
                pool -= cluster
        mu, epsilon = round(mu + mu_step, 2), round(epsilon + epsilon_step, 2)
    return cluster_of
