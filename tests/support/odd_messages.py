"""Messages with every odd value, spelling and layout that the cleaner has a rule for."""

import json
from datetime import UTC, timedelta

import pyarrow as pa

from hitparade.config.loader import parse_deployment
from hitparade.core.clock import parse_instant, to_datetime
from hitparade.events.clean import clean
from hitparade.events.messages import message_texts

ROUNDS = 600
COMMON = """
name: shop
fields: {country: label, note: string, n: integer, price: decimal, ok: boolean}
windows: {all: {all_time: true}}
charts: {sales: {sum: price, by: [country]}}
"""
# Each arrival is at a change of the clocks, where a wrong offset changes the verdict.
SETTINGS = {
    "flat": ("timezone: America/New_York", "2024-11-03T05:30:00Z"),
    "renamed": (
        "timezone: Europe/Berlin\ndate_order: day-first\n"
        "columns: {item_id: Sku, ts: When, event_id: Größe, user_id: note, country: type}",
        "2025-03-30T01:15:00Z",
    ),
    "nested": (
        "timezone: Australia/Lord_Howe\ndate_order: month-first\n"
        "columns: {item_id: order.sku, price: order.total.price, event_id: meta.id, ts: meta.At}",
        "2025-04-05T14:45:00Z",
    ),
}


class Json(str):
    """Text that goes into a message as it is."""


def as_json(texts):
    return [Json(text) for text in texts.split()]


ODD_CHARACTERS = "\0\t\n\x0b\x0c\r\x1f \x7f\x85\xa0\u2003\u2028\u2029\u202f\u3000\ufeff\u0663\uff11"
NUMBERS = [
    *as_json("0 -0 -0.0 1 1.0 1.50 1e5 1E+5 1e-5 0e99 0e37 0e38 1e999 -1e-999 NaN Infinity -Infinity"),
    *(sign * (2**bits + step) for sign in (1, -1) for bits in (63, 64) for step in (-1, 0, 1)),
    *(Json("9" * digits) for digits in (18, 19, 20, 21, 38, 39, 41, 400, 4300, 4301)),
    *(Json("-" + "9" * digits) for digits in (4299, 4300, 4301)),
    *("9999999999999999999.9999994", "9999999999999999999.9999995", "-9999999999999999999.9999995"),
    *("1.0000000000000000004", "1.0000000000000000005", "0.9999999999999999995", "1e-99", "0.0e39"),
    *("+1", "1.", ".5", ".", "-", "1,5", "1_000", "0x10", "1d", "1f", "1 2", "0" * 40, "0" * 41),
]
WORDS = ["", " ", "NA", "null", "Null", "none", "TRUE", "False", "yEs", "no", "y", "t", "01", "ye\u017f"]
TEXTS = [
    *("Cafe\u0301", "\u212b", "\u1112\u1161\u11ab", "a\u0323\u0307", "\u0958", "\U0001f600", '"\\/'),
    *("İS", "I\u0307", "ΟΔΟΣ", "ΟΔΟΣ ΣΑΣ", "Σ", "ẞ", "ǅ", "\ud83d", "\ude00\ud83d", "a\udc00"),
    *(letter * length for letter in ("x", "\U0001f600") for length in (1024, 1025)),
    *("e\u0301" * 513, "\u0958" * 1024, " " * 2000 + "x"),
    *(text for odd in ODD_CHARACTERS for text in (odd, f"{odd}1", f"1{odd}", f"true{odd}")),
]
STRUCTURES = [None, True, False, [], {}, [1, "é", None], {"a": {"b": 1.5}}, ["\ud83d"], [2**70], [1e400]]
VALUES = [*NUMBERS, *WORDS, *TEXTS, *STRUCTURES]
ZONES = [
    *("Z", "z", "UTC", "utc", "UT", "GMT", "GMT0", "UTC0", "UTC+1", "GMT-03:30", "UT+0530", "UTCZ"),
    *("+00:00", "-00:00", "+05:30", "+0530", "+05", "+5", "+5:30", "+05:3", "+5:3", "+530", "+05:60"),
    *("+18:00", "-18:00", "+18:01", "+19", "+05:30:15", "+053015", "+05:3015", "+5:30:15", "+", "GMT+5:3"),
    *("EST", "EDT", "MST", "HST", "PST", "IST", "BST", "CET", "CEST", "EST5EDT", "ROC", "Factory"),
    *("Europe/Paris", "europe/paris", "[Europe/Paris]", "+01:00[Europe/Paris]", "Asia/Kathmandu"),
    *("Etc/GMT+5", "Europe", "localtime", "posixrules", "posix/UTC", "Mars/Olympus"),
]
TIMES = [
    *(sign * (10**power + step) for sign in (1, -1) for power in (10, 11, 14, 16, 17) for step in (-1, 0)),
    *("99999999999.9999999994", "99999999999.9999999995", "-9999999999.9999995", "1.7306946E9", "1e-3"),
    *("2024", "2024-11", "12:30", "T12:30:00", "20240101", "2024-W01-1", "now", "epoch", "+2024-01-01"),
    *("2024-02-29", "2023-02-29", "1900-02-29", "1582-10-10", "2024-00-10", "2024-13-01", "2024-01-01T"),
    *("0000-02-29", "0000-12-31T23:59:59Z", "0000-12-31T23:00:00-02:00", "0001-01-01", "9999-12-31 23:59"),
    *("0001-01-01T00:00:00Z", "0001-01-01T00:00:00+00:01", "0000-01-01 1:00 AM", "0000-12-31 11:59 PM"),
    *("2024-01-01T24:00:00Z", "2016-12-31T23:59:60Z", "2024-01-01T10:60:00Z", "2024-01-01T10:00:001"),
    *("2024-01-01 0:30 AM", "2024-01-01 00:30 PM", "2024-01-01 13:30 PM", "2024-02-30 1:30 PM"),
    *("2024-03-10 02:30", "2024-03-10 2:30 AM", "2024-03-31 02:30", "2024-10-06 02:15", "2024-10-27 02:30"),
    *("1/2/2024", "2/2/24", "02.2.69", "13/1/68", "1/13/24", "13/13/24", "0/0/00", "31/4/24", "1/2/024"),
    *(f"2024-07-01T10:00{rest}{zone}" for zone in ZONES for rest in ("", ":00", ":00 ", ":00.5")),
    *(
        spelling.format(odd)
        for odd in ODD_CHARACTERS
        for spelling in (
            *("2024-07-01{}", "2024-07-01{}10:00", "2024-07-01 10:00:00{}", "2024-07-01 10:00:00.5{}"),
            *("2024-07-01 10:00:00{}Z", "2024-07-01 10:00:00z{}", "2024-07-01 1:00 pm{}", "{}13/7/24"),
            *("2024-07-01 10:00:00{0}{0}", "7/7/24{}", "1/2/24 1:00{0}{0}"),
        )
    ),
]
BROKEN = [b"", b"\xff{}", b"{}", b"[]", b"7", b'"a"', b"null", b"{", b"{'a': 1}", b"\xef\xbb\xbf{}"]


def write(value):
    """A tuple of pairs is an object that may repeat a key."""
    if isinstance(value, tuple):
        return "{" + ", ".join(f"{write(key)}: {write(inner)}" for key, inner in value) + "}"
    return value if isinstance(value, Json) else json.dumps(value)


def mutated(random, text, alphabet):
    place = random.randrange(len(text) + 1)
    return text[:place] + random.choice(["", *alphabet]) + text[place + random.randrange(2) :]


def some_number(random):
    def digits():
        return "".join(random.choices(random.choice(["0", "9", "0123456789"]), k=random.choice(lengths)))

    lengths = (0, 1, 1, 2, 6, 7, 10, 13, 17, 18, 19, 20, 21, 38, 40, 61)
    exponent = random.choice(["e", "E", "e+", "e-"]) + str(random.randrange(random.choice([10, 45, 110])))
    parts = [["", "", "-", "+"], [digits()], ["", "." + digits()], ["", "", exponent]]
    return "".join(map(random.choice, parts))


def some_time(random, arrival, zone):
    pick = random.choice
    minutes = pick([5, random.randint(-90, 90), -random.randrange(10**7)])
    moment = to_datetime(arrival) + timedelta(minutes=minutes, microseconds=pick([0, 0, 1, -1]))
    if random.random() < 0.1:
        micros = f"{moment.timestamp():.6f}".replace(".", "")
        return pick([int(micros), micros[:-3], micros[:-6], Json(f"{micros[:-6]}.{micros[-6:]}")])
    t = moment.astimezone(pick([zone, zone, UTC]))
    mark = pick("/.")
    year = pick([t.year, f"{t:%y}"])
    date = pick(
        [
            *(f"{t:%Y-%m-%d}", f"{t:%Y-%m-%d}", f"{t.year}-{t.month}-{t.day}", f"{t:%Y{mark}%m{mark}%d}"),
            *(f"{t.day}{mark}{t.month}{mark}{year}", f"{t:%m{mark}%d}{mark}{year}"),
        ]
    )
    half = pick(["", " ", "\u202f"]) + pick([str.upper, str.lower])("AM" if t.hour < 12 else "PM")
    clock = pick(
        [
            *(f"{t:%H}", f"{t.hour}:{t:%M}", f"{t:%H:%M:%S}", f"{t:%H:%M:%S.%f}", f"{t:%H:%M:%S,%f}999"),
            *(f"{t.hour % 12 or 12}:{t:%M}{half}", f"{t:%I:%M:%S}{half}"),
        ]
    )
    text = date + pick(["T", "T", " ", " ", "t", ", ", "  "]) + clock
    text = pick([text] * 8 + [date, f"{t:%Y%m%dT%H%M%S}", t.isoformat()])
    text += pick(["", "", "", "", "Z", f"{t:%z}", pick(["", " "]) + pick(ZONES)])
    return mutated(random, text, "0139-+:./,TZ " + ODD_CHARACTERS) if random.random() < 0.25 else text


def some_object(random, pairs):
    """Spells the keys oddly, and lays out dotted ones in each way that the stream reads."""
    members = []
    inner = {}
    for key, value in pairs:
        if "." in key and random.random() < 0.8:
            outer, rest = random.choice([key.split(".", 1), key.rsplit(".", 1)])
            inner.setdefault(outer, []).append((rest, value))
        else:
            members.append((key, value))
    for key, its_pairs in inner.items():
        value = some_object(random, its_pairs)
        members.append((key, random.choice([value] * 6 + [write(value)] * 3 + [random.choice(VALUES)])))
    random.shuffle(members)
    spellings = [str] * 6 + [str.upper, str.title, " {} ".format, "\ufeff{}\u2003".format]
    return tuple((random.choice(spellings)(key), value) for key, value in members)


def messages_for(deployment, arrival, random):
    usual = {"event_id": "e1", "item_id": "a", "user_id": "u", "type": "Sale", "ts": 1, "country": "US"}
    usual |= {"note": "x", "n": 3, "price": 0.1, "ok": True}

    def plain(name, value):
        values = {"event_id": "e1", "item_id": "a", "ts": 1, name: value}
        return write(tuple((deployment.fields[key].source, each) for key, each in values.items()))

    def mixed():
        pairs = [
            (random.choice([field.source] * 3 + [name]), value)
            for name, field in deployment.fields.items()
            for value in random.choices(
                [usual[name], random.choice([None, "", " "]), random.choice(VALUES)],
                weights=[12, 2, 1],
                k=random.choice([0, 1, 1, 1, 2]),
            )
        ]
        return write(some_object(random, [*pairs, ("other", random.choice(VALUES))]))

    texts = [plain(name, value) for name in usual for value in VALUES]
    texts += [plain("ts", value) for value in TIMES]
    for _ in range(ROUNDS):
        texts.append(plain("ts", some_time(random, arrival, deployment.zone)))
        texts.append(plain(random.choice(["n", "price", "ts"]), some_number(random)))
        text = mutated(random, mixed(), '{}[]",:\\0-.e \t\0\xa0') if random.random() < 0.2 else mixed()
        texts.append(text.replace("\\u00f6", "ö").replace("\\u0301", "\u0301").replace("\\u2003", "\u2003"))
    return [*BROKEN, b"\xef\xbb\xbf" + texts[0].encode(), *(text.encode() for text in dict.fromkeys(texts))]


def setting(name):
    """A deployment, and a time of arrival."""
    text, time = SETTINGS[name]
    return parse_deployment(COMMON + text), parse_instant(time, UTC)


def cleaned(messages, deployment, arrival):
    """A dict for each message. Times are in microseconds, since Python has no year 0."""
    texts = message_texts(pa.array(messages, pa.binary()), deployment)
    rows = pa.record_batch(texts | {"_fallback_id": pa.repeat("fallback", len(messages))})
    events = clean(rows, deployment, arrival).drop_columns("arrived_at")
    return events.set_column(
        events.schema.get_field_index("ts"), "ts", events["ts"].view("int64")
    ).to_pylist()
