summary: Ten super-classes, 6 of them drifting.
collection: cifar100-gist
classes:
  - {count: 4}
  - {count: 6, drifts: 0}
