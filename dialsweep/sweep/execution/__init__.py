"""Where jobs run: the contract, a plain loop, and Ray Tune."""
