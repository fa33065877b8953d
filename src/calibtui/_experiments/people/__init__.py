"""Human baselines: who the people are, what they are asked, and how they compare."""
