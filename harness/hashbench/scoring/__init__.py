"""Checking and scoring answers. It happens on the host, from data that no worker is given."""
