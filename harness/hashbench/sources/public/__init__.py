"""The published datasets, and the collections that are made of them."""
