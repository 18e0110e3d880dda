"""Read or simulate a job's inputs."""
