class: Exact
summary: Brute-force search of the features, the reference line.
family: reference
