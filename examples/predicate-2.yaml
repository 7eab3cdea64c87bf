# As predicate-1.yaml, but the mother's name has to agree too.
blocker:
  name: predicates
  rule:
    all:
      - any:
          - all: [{first: first}, {first: mother}]
          - all: [{last: last}, {last: mother}]
      - any: [{day: born}, {month: born}, {year: born}]
