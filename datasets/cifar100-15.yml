summary: 15 super-classes, all drifting.
collection: cifar100-gist
classes:
  - {count: 15, drifts: 0}
