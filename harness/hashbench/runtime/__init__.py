"""What runs beside a plugin: its interface, the worker and the engine.

A worker is given this folder, `search` and `learning`, and nothing else. It needs only NumPy and Numba.
"""
