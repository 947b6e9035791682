summary: 10 super-classes, all drifting.
collection: cifar100-gist
classes:
  - {count: 10, drifts: 0}
