"""What makes float32 work quick on a CPU."""
