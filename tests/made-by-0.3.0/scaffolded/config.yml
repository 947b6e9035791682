class: SignBits
summary: Signs of random projections.
supervision: none # or `labels`, if fit needs batch.labels
build: # every combination is one job; the constructor also gets `seed`
  bits: dataset # the dataset's own code length, or a list such as [32, 64]
