"""IBL/-w, an ablation in the IBL paper (Ng, Tian et al., 2019): b bits drawn from IBL's pool at random, compared by
plain Hamming distance.
"""

from hashbench import Batch
from hashbench.learning.bit_pool import PoolHasher


class UnweightedIBL(PoolHasher):
    def chunk(self, batch: Batch) -> None:
        self.pool.train(batch, self.bits, self.regulariser)
        self.use_bits(self.rng.choice(len(self.pool.ids), self.bits, replace=False))
