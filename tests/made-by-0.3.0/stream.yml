collection: clusters.hdf5
bits: 16
steps: 3
chunk: 60
queries: 20
labelled: 0.5
window: 2
classes:
  - {count: 3}
  - {count: 1, appears: 1}
