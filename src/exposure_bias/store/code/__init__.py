"""Which code a job depends on, and what of it goes into the job's name."""
