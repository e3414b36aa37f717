"""The space that `dialsweep init` writes for a user's own dialogues.

`facts` describes the sets, and `encoders` lists what could be trained. `adapting` has the configs
for a target set, and `portfolio` those for all other data. `sizing` fits a sweep into the time,
and `tree` spells it as a space. `comments` writes the file, and `summary` tells the user about it.
"""
