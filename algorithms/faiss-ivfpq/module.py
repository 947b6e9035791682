"""faiss's IVF-PQ with 4-bit fast scan and refinement: Jégou, Douze and Schmid, "Product Quantization for Nearest
Neighbor Search" (2011); André, Kermarrec and Le Scouarnec (2015); Douze et al., "The Faiss Library" (2024).

Choices, from validation queries: the vectors are coded and not their residuals, which was four times slower; and a
random rotation of the principal axes did as well as OPQ.
"""

from hashbench.learning.faiss_lists import RefinedLists


class FastScan(RefinedLists):
    def codes(self, width: int) -> str:
        """A 4-bit quantiser for every two axes, or for each one where there are few."""
        return f"PQ{width if width <= 64 or width % 2 else width // 2}x4fs"
