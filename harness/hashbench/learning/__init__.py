"""Mathematics that several methods share. Training is in float64; coding is in float32."""
