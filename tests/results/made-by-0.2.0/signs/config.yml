class: Signs
build:
  bits: dataset
