"""One typed function for each rule that prepares data or trains."""
