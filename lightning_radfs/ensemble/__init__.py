"""The stacked engine that trains many small networks at once: members, waves and ranks."""
