"""This package has the shards: the processes on the executors that hold the stream's state.

There is one shard for each of Spark's cores, unless `stream.shards` says otherwise. They are processes of
their own, since Spark ties a partition to no executor. With Spark's shuffle, a task that landed elsewhere
would have to count its part again from the lake. So tasks send their rows straight to the shards, as Arrow
buffers over TLS, and the shards send each other theirs.

    launch        starts the shards
    wire          carries calls to them
    server        is a shard's process
    shard         has the calls that it answers, and the phases of a tick
    judge         drops copies and applies limits
    catalog       holds the items' attributes
    recount       replaces totals with those that Spark has counted again
    publishing    writes boards to Redis
    leaderboards  writes every item's score
    memory        stops a shard before memory runs out
"""
