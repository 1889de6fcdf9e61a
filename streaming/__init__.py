"""This package is the speed layer. It appends Kafka's messages to the event log, and keeps boards live.

The totals of every board are in the memory of shards, which are processes on Spark's executors. A tick is one
round of counting and publishing:

    Spark   Kafka -> clean -> the charts' SQL -> Parquet files -> the driver commits them
                                    |
    shards  drop copies -> apply limits -> add up, roll up -> totals -> rank -> Redis

A tick with events is one Spark job of one stage, and a silent tick is none. The shards begin only after the
commit, so no board runs ahead of the log. Meanwhile Spark reads the next micro-batch. The shards start from
the batch boundary, which is how far the last batch run has counted, and add what that run lacks.

Begin with `loop`, which runs the stream, or `rebuild`, which runs one tick. The intake fills the log:

    intake        runs the Structured Streaming query
    upstream      is what that reads: `topics`, or a `source_table`
    intake_plan   builds the plan of its micro-batches
    intake_tasks  is what the executors do in one
    appender      commits the files of one
    offsets       decides where to resume in Kafka, and notices gaps
    position      shows that in a consumer group
    dead_letters  copies rejects to a topic
    tidying       merges the small files of the ticks
    folder_intake takes the query's place where files land in a folder

These modules run on the driver, and keep the boards equal to the log:

    live          watches the lake, and starts the engine again when it has to
    engine        takes the shards through a tick
    remembering   decides how long they remember ids and the counts of limits
    expiry        prepares what will leave each rolling window
    recounts      counts items again from the lake
    findings      finds the duplicates and verdicts that a recount has to follow
    reading       gives Spark the log as the shards have counted it
    background    runs that work beside the ticks
    publisher     has the shards write boards to Redis
    leaderboards  has them write every item's score

Rows reach the shards through `tap` if they are new, and through `feeds` if they come from the lake. The
package `shards` has the processes, and `state` has the arrays that they hold.
"""
