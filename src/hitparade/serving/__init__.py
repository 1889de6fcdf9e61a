"""Published boards in Redis. docs/redis.md is the contract that this package keeps."""
