# The same first or last name, and the same day, month or year of birth.
blocker:
  name: predicates
  rule:
    all:
      - any: [{first: first}, {last: last}]
      - any: [{day: born}, {month: born}, {year: born}]
