"""Sizes that real data stays below. Past one, the file is more likely broken than large."""

MAX_LINE_CHARACTERS = 16_000_000
"""One line of a text file, or one cell of a CSV file."""

MAX_DOCUMENT_CHARACTERS = 128_000_000
"""A JSON file that is a single document, and so cannot be streamed."""

MAX_YAML_CHARACTERS = 16_000_000
"""A YAML file, which takes far longer to parse than JSON does."""

MAX_YAML_DEPTH = 50
"""The levels of lists and blocks in a YAML file."""

MAX_WORDS = 10_000
"""The words of one utterance in a CoNLL file."""

MAX_TURNS = 10_000
"""The turns of one dialogue."""

MAX_LABELS = 10_000
"""The distinct labels of one kind in a training set."""

SAMPLE_ROWS = 200
"""The first rows or lines of a file, by which its format, header and columns are recognised."""

MAX_OFFSET = 2**31 - 1
"""Shards store offsets in 32 bits."""
