summary: Five digits, and 1 more from step 6.
collection: mnist
classes:
  - {count: 5}
  - {count: 1, appears: 6}
