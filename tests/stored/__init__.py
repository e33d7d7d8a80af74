"""Files in each format that a release has written. They are never rewritten: every later release must open them."""
