# Phonetic term-frequency indexing: the records that share most sounds are compared.
tokenizer:
  name: phonetic
  language: portuguese
blocker:
  name: shared-terms
  top: 100
