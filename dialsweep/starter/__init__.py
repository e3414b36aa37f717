"""The space that `dialsweep init` writes for a user's own dialogues.

`reading` reads the sets, `facts` describes them, and `machine` measures the hardware. `encoders`
lists what could be trained, `portfolio` the configs that are worth trying first, and `costs` says
how long each takes. `sizing` fits a sweep into the time, and `tree` spells it as a space.
`comments` writes the file, and `summary` tells the user what was chosen.
"""
