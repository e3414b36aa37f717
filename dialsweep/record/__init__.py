"""A sweep's state: the only truth, and all that other commands read. No Ray and no torch."""
