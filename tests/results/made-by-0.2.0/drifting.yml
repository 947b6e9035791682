collection: shapes.hdf5
steps: 3
chunk: 60
queries: 20
labelled: 0.5
bits: 8
classes:
  - {count: 2}
  - {ids: [3], appears: 1}
