summary: Five digits, and 5 more from step 6.
collection: mnist
classes:
  - {count: 5}
  - {count: 5, appears: 6}
