"""Files as tables or as arrays, with no meaning given to their parts yet."""
