summary: Five classes, and 3 more from step 6.
collection: cifar10-gist
classes:
  - {count: 5}
  - {count: 3, appears: 6}
