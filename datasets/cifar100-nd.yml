summary: Five super-classes join fifteen at step 6; ten of the first drift from step 21.
collection: cifar100-gist
steps: 41
classes:
  - {count: 5}
  - {count: 10, drifts: 21}
  - {count: 5, appears: 6}
