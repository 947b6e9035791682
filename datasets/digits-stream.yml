summary: Five of scikit-learn's digits, and five more from step 3.
collection: digits
steps: 8
chunk: 500
queries: 200
classes:
  - {count: 5}
  - {count: 5, appears: 3}
