"""Count-Min, HyperLogLog and the flow windows built from them."""
