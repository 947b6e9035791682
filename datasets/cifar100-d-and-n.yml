summary: Five of ten super-classes drift while ten more appear at step 6.
collection: cifar100-gist
classes:
  - {count: 5}
  - {count: 5, drifts: 0}
  - {count: 10, appears: 6}
