"""The default comparator, which gives each candidate pair a match probability.

Start at `plugin.py`. These packages build on each other, in this order:

- `alignment` packs tokens into arrays, and matches the tokens of one record with another's.
- `levels` assigns a comparison level for each role, and turns the levels' match weights into a
  floor and a ceiling for the score.
- `features` computes the network's inputs: field, pair, neighbour and table features.
- `scoring` holds the network, and the cheaper models that stand in for it on clear pairs.
- `fitting` learns a table's statistics from a sample of its pairs, without labels.
"""
