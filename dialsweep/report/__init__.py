"""The record as people read it: in words, in tables, and as a page."""
