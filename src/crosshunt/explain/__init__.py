"""Evidence in words, and ATT&CK candidates."""
