class: Scan
search:
  pool: auto
