"""This package has what a shard holds in memory, as arrays. Nothing here reaches Spark, the lake or Redis.

These modules judge new deliveries, and turn those that count into changes:

    ids         remembers recent event ids
    claims      works out which limits an event is subject to
    counts      counts the events of each group of a limit
    runs        is the table of fingerprints under `ids` and `counts`
    events      turns events and standings into changes

These hold the totals. A store has a row for each segment and item of one chart:

    moment      says what time it is, and which store has a window
    stores      holds all the stores of a shard
    store       is their base class
    sums        is the store of a `sum` or `mean` chart
    sketch      is the same in bounded memory
    distinct    is the same for the numbers of different values
    scores      is the store of one period of any other chart
    formulas    is the same for the terms of a formula
    verdicts    says which items are eligible, and what their groups are
    schedule    says when a cold segment is published
    arrays      has the growing columns and hash tables under them all

These let a board be ranked without a pass over all of its rows:

    ranking     keeps a board of exact sums in order
    contenders  keeps the few rows that could be on any other board
    shortlist   narrows those further, for a hot velocity board
    kept        has the protocols between a store and its rankings or shortlists
"""
