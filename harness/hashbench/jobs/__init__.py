"""From a request to jobs, and from jobs to stored results."""
