class: Given
summary: Takes a collection of binary codes as it is, to score codes made elsewhere.
family: reference
distances: [hamming]
