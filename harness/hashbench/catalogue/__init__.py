"""The declarations of methods, datasets and studies, found by name or by path."""
