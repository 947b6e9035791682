"""Importing this compiles every kernel that a worker may load, and so fills their cache."""

import hashbench.learning.lanczos
import hashbench.runtime.engine
import hashbench.search.exact
from hashbench.search.kernel_cache import cache_folder

__all__ = ["cache_folder", "hashbench"]
