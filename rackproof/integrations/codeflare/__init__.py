"""Ray clusters that the CodeFlare SDK creates."""
