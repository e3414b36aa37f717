"""Where jobs run: in a plain loop, or on Ray Tune."""
