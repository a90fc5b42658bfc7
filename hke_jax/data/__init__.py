"""Items and answers in and out."""
