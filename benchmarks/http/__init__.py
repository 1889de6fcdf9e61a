"""`make bench-http`: one worker of the service under wrk, beside a bare route of the same server."""
