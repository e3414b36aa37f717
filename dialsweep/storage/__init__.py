"""Files and folders, on a disk or in a bucket. Every write is atomic."""
