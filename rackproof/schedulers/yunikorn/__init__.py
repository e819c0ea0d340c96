"""YuniKorn support: queues, pods, gangs, and assertions about scheduling decisions."""
