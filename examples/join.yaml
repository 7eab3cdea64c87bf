# The exact similarity join. Join writes its pairs, and Wash takes them as its candidates.
blocker:
  name: join
  column: mother
  measure: edit
  threshold: 2
