"""From users' files to Arrow shards: readers, taggers and tokenising."""
