"""What every reader shares: files, records, times and the names of columns."""
