"""Sizes that real data stays below. Past one, the file is more likely broken than large."""

MAX_LINE_CHARACTERS = 16_000_000
"""One line of a text file, or one cell of a CSV file."""

MAX_DOCUMENT_CHARACTERS = 128_000_000
"""A JSON file that is a single document, and so cannot be streamed."""

MAX_TURNS = 10_000
"""The turns of one dialogue."""

MAX_LABELS = 10_000
"""The distinct labels of one kind in a training set."""

MAX_TITLE_ROWS = 50
"""The rows above a table's header."""

MAX_OFFSET = 2**31 - 1
"""Shards store offsets in 32 bits."""
