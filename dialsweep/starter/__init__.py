"""The space that `dialsweep init` writes for a user's own dialogues.

`facts` describes the sets. `encoders` lists what could be trained, and `portfolio` the configs
that are worth trying first. `sizing` fits a sweep into the time, and `tree` spells it as a space.
`comments` writes the file, and `summary` tells the user what was chosen.
"""
