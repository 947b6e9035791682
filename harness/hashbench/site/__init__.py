"""The static site, and single plots for papers. Both draw the same figures."""
