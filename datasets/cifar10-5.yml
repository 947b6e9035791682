summary: Five classes, and 5 more from step 6.
collection: cifar10-gist
classes:
  - {count: 5}
  - {count: 5, appears: 6}
