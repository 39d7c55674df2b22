"""Where results go: files, subscribers, a broker, and exports for other programs."""
