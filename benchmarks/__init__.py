"""`make bench`: compare Rackproof with similar tools and with a baseline of direct API calls."""
