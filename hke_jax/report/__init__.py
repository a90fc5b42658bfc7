"""What a person takes away from a study: the report, exported files, searches and labels for new items."""
