summary: Five digits, and 3 more from step 6.
collection: mnist
classes:
  - {count: 5}
  - {count: 3, appears: 6}
