"""Programs that answer a study: what they are asked, the calls, and what they propose."""
