"""What attacks look like in Windows logs, learnt in other labs and adapted to each target."""
