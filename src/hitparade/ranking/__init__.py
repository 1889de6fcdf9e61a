"""This package holds the arithmetic of charts, from events to boards. It reads no store and no clock.

Standings are the running totals of every chart and item. A mark says how far they reach: it is a time, and a
position in the event log. A segment is a chart with a value for each dimension, and a board is the ranked
list of one segment in one window. A "pick" chart is one whose measure is `max`, `min` or `last`.

These modules decide which events count, and for how much:

    expressions    checks and evaluates the SQL of a deployment
    catalog        gives events the attributes of their items
    duplicates     finds the deliveries that repeat an event
    suspects       narrows that search by the hashes of the ids
    limits         finds the deliveries that are over a limit
    limit_periods  numbers the periods of limits
    judging        adds those that reverse an event which does not count
    contributions  gives a row for each chart and key that an event counts on

These keep the standings, on Spark's DataFrames:

    terms          defines the running sums that each kind of window needs
    limbs          holds an exact sum as three integers
    aggregate      adds events to standings
    running_sums   does that for sums, in Arrow
    standings      takes the whole step from one batch boundary to the next
    sealed_counts  completes the standings of events that retention has removed

These turn standings into boards. Those after `segments` work on arrays, so the stream shares them:

    rank           is the Spark job that ranks standings
    entries        works out every item's score, for leaderboards
    item_rules     judges the catalog's items by `eligible` and `at_most`
    segments       rolls rows up, and gives each segment a key
    segment_sums   brings each segment's sums together in one task
    changes        adds rows up by segment and item, and rolls them up
    totals         holds terms in arrays, and adds them up by key
    score, market  define the score of each kind of window
    formulas       scores a formula over terms
    listing        chooses the entries of a board
    rendering      sorts them, and writes the board as JSON
    board_texts    reads that JSON back

`arrow_rows`, `columns`, `narrowing`, `pinning` and `zones` are helpers for all of them.
"""
