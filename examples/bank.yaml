# The bank pipeline. The Profile task helps to choose the columns of the passes.
tokenizer: splitter
blocker:
  name: sorted-neighbourhood
  passes: [[last, first], [born, first]]
  window: 20  # for firms, add largest_window: 200
comparator:
  name: weighted-columns
  review_from: 0.6
  columns:
    number: {measure: id, weight: 3, artificial: "9{6}.*"}
    born: {measure: exact, weight: 2}
    phone: {measure: exact, weight: 1}
    last: {measure: jaro-winkler, weight: 3}
    first: {measure: levenshtein, weight: 3}
    street: {measure: overlap, weight: 1}
threshold: 0.8
closure: {name: cliques, overlap: 0.5}
judge: {rounds: 1}
review_pairs: 10000
