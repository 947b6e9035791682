"""From sources to tasks: source -> collection -> dataset -> task."""
