summary: 20 super-classes, all drifting.
collection: cifar100-gist
classes:
  - {count: 20, drifts: 0}
