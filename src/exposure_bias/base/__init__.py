"""What every part needs: errors, files, settings, and importing a user's file."""
