"""Speed against the stock stack, and how well the search and the verdict work."""
