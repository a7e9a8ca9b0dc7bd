"""What all reports share. Nothing here imports torch."""
