"""What reaches the user: errors, warnings and progress."""
