summary: Five of ten super-classes drift; ten more appear at step 21.
collection: cifar100-gist
steps: 41
classes:
  - {count: 5}
  - {count: 5, drifts: 0}
  - {count: 10, appears: 21}
