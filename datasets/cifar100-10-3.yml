summary: Ten super-classes, 3 of them drifting.
collection: cifar100-gist
classes:
  - {count: 7}
  - {count: 3, drifts: 0}
