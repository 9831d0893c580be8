"""What text holds, and how a user's text is put into a message."""
