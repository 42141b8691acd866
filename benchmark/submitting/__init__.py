"""Starting a submission, trying it, and verifying its recorded results."""
