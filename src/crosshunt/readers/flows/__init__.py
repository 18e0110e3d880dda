"""Flow logs of many tools, streamed to one Arrow schema."""
