"""The terms that every other package uses: dialogues, their scores, and the criterion."""
