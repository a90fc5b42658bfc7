"""What to ask and how to learn. Each folder is one model behind the record `Strategy`."""
