"""What each person is asked next."""
