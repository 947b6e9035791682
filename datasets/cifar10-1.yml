summary: Five classes, and 1 more from step 6.
collection: cifar10-gist
classes:
  - {count: 5}
  - {count: 1, appears: 6}
