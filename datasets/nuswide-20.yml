summary: Twenty concepts, and all 81 from step 11.
collection: nuswide-bow
labelled: 0.2
classes:
  - {count: 20}
  - {count: 61, appears: 11}
