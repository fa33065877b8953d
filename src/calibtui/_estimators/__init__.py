"""Ways of getting the probability that an attempt succeeds, one in each module."""
