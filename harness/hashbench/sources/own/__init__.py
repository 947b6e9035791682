"""A user's own files: `reading` gives their rows, and `importing` joins those into a collection."""
