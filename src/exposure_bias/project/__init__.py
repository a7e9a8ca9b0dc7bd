"""Making a project outside the checkout, and bringing it up to date."""
