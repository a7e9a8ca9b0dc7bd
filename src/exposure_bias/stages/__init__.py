"""The jobs: preparing data, training, and a folder for each question that a study can ask."""
