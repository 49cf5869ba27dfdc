"""Running a command as a job, through the Ray Jobs API."""
