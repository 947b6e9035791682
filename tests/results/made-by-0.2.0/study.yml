summary: A hasher, a searcher and two bundled methods.
parts:
  - algorithms: [./signs, ./scan, ibl, ich]
    datasets: [fixed.yml, drifting.yml]
    k: [5]
    set:
      pool: 20
      locator: linear
