"""Install pinned third-party binaries into a per-user cache."""
