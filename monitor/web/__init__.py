"""The HTTP side: metrics, health checks, the status page and the operator API."""
