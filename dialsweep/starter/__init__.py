"""The space that `dialsweep init` writes for a user's own dialogues.

`facts` describes the sets, and `encoders` lists what could be trained. A `design` is one sweep that
might be written, which `tree` spells as a space and `timing` times. `sizing` chooses the design
that fits the time. `comments` writes the file, and `summary` tells the user about it.
"""
