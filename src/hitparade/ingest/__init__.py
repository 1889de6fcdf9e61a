"""Turns staged files and Kafka messages into deliveries, which are cleaned rows for the event log.

- Each `from_` module makes rows of text of one source. `messages` chooses between JSON and the formats with
  schemas, and `spans` fetches ranges of offsets from Kafka.
- `clean` gives the text its types on Spark's executors, and `deliveries` parts the events from the rejects.
- `sifting` takes out the rows that earlier files have brought.
- `loading`, `replay` and `reread` do the work of the commands `load`, `quarantine replay` and `reread`.
- `samples` and `survey` do that of `check`, which stores nothing.
"""
