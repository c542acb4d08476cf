"""Seeded mutation fuzzing, on the server that scripts/fuzz starts. Arguments: targets, or none.

FUZZ_SECONDS is shared among the targets. Cases are numbered from FUZZ_SEED, and each is a function
of its number, so a failure says how to repeat it.
"""

import os
import random
import re
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import psycopg2

SECONDS = float(os.environ.get("FUZZ_SECONDS", "20"))
FIRST_SEED = int(os.environ.get("FUZZ_SEED", "0"))
DECODERS = ("chunk", "run", "dictionary", "member_set", "decimal_rest", "sketch")
MIN_CASES = 200

SETUP = """
CALL start_over();
SELECT cubeext.execute($$
    CREATE CUBE c FROM sales JOIN cust ON cust.id = cust_id DIMENSIONS (region, segment, qty)
    MEASURES (sum(amt)) SEGMENT BY ts EVERY '7 days' $$);
CREATE FUNCTION fuzz(target text, seed bigint) RETURNS boolean
    AS '$libdir/cubeext', 'cubeext_fuzz' LANGUAGE C STRICT;
SET statement_timeout = '60s';
"""
# These use what an accepted statement has made.
FOLLOW_UP = """
SELECT cubeext.definition(cube), cubeext.refresh(cube) FROM cubeext.cubes;
SELECT region, count(*), sum(amt) FROM sales JOIN cust ON cust.id = cust_id GROUP BY 1
"""

TOKEN = re.compile(r"'[^']*'|\"[^\"]*\"|/\*.*?\*/|::|[\w.]+|\S")
CORPUS = [
    TOKEN.findall(statement)
    for statement in re.sub(
        "--.*", "", Path(__file__).with_name("statements.sql").read_text("utf-8")
    ).split("\n\n")
]
ODD_TOKENS = r"""
    ( ) [ ] , ; . * - = ' " $$ $1 /* -- \ '' "" U&"d" U&'\d800' E'\xff' B'1' x'f' é 0 -1 1.5 1e999
    2147483648 9223372036854775807 '-9223372036854775808' NULL DEFAULT 'infinity' '-infinity' 'NaN'
    '0' '-1day' '1us' '178000000years' '294276-12-31' '4713-01-01BC' 'a,,b' ctid tableoid sales.* sales
    (SELECT(1)) count(*) sum(qty)OVER() generate_series(1,2) ROW(qty,1) grouping(qty) random() ONLY
    LATERAL NATURAL FULL CROSS RIGHT UNION SELECT INTO VALUES DISTINCT ORDER COLLATE"C" a.b.c.d pg_temp.n
    pg_class pg_catalog ::text ::void ::unknown ::record ::cstring ::int[] ::oid ::xid ::money ::name
""".split() + [
    "n" * 70,
    "(" * 3000,
]
WORDS = sorted({token for statement in CORPUS for token in statement})


def kind_of(token: str) -> str:
    if token[0] == "'" or token[0].isdigit():
        return "constant"
    return "name" if token[0].islower() else "other"


OPERANDS = {
    kind: [word for word in WORDS + ODD_TOKENS if kind_of(word) == kind]
    for kind in ("name", "constant")
}


def mutate_once(tokens: list[str], rng: random.Random) -> None:
    start = rng.randrange(len(tokens))
    end = start + rng.choice((1, 1, 2, 5))
    token = tokens[start]
    other = rng.choice(CORPUS)
    cut = rng.randrange(len(token))
    mutations: tuple[tuple[int, list[str]], ...] = (
        (end, []),
        (len(tokens), []),
        (len(tokens), other[rng.randrange(len(other)) :]),
        (start, other[rng.randrange(len(other)) :][:6]),
        (start, tokens[start:end] * rng.choice((1, 2, 70, 300))),
        (start, [rng.choice(WORDS + ODD_TOKENS)]),
        (start + 1, [token[:cut] + chr(rng.randrange(1, 256)) + token[cut + 1 :]]),
    )
    stop, replacement = rng.choice(mutations)
    tokens[start:stop] = replacement


def swap_operand(tokens: list[str], rng: random.Random) -> None:
    """One name or constant for another mostly gets past the grammar, to the checks behind it."""
    kind = rng.choice(("name", "constant"))
    places = [place for place, token in enumerate(tokens) if kind_of(token) == kind]
    if places:
        tokens[rng.choice(places)] = rng.choice(OPERANDS[kind])


def statement_for(seed: int) -> str:
    rng = random.Random(seed)
    tokens = list(rng.choices(CORPUS, [len(statement) for statement in CORPUS])[0])
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        if tokens:
            rng.choice((mutate_once, swap_operand, swap_operand))(tokens, rng)
    return " ".join(tokens)


def run_statement(cursor: Any, statement: str) -> str:
    """Returns the SQLSTATE, unless that of an internal error, a timeout or a crash."""
    try:
        cursor.execute("SELECT cubeext.execute(%s)", (statement,))
        cursor.execute(FOLLOW_UP)
    except psycopg2.Error as error:
        if error.pgcode is None or error.pgcode[:2] in ("XX", "57"):
            print(statement[:2000])
            raise
        return str(error.pgcode)
    return "accepted"


def run_case(cursor: Any, target: str, seed: int) -> str:
    if target == "grammar":
        return run_statement(cursor, statement_for(seed))
    cursor.execute("SELECT fuzz(%s, %s)", (target, seed))
    return "refused" if cursor.fetchone()[0] else "accepted"


def fuzz(connection: Any, target: str, seconds: float) -> None:
    cursor = connection.cursor()
    outcomes: Counter[str] = Counter()
    deadline = time.monotonic() + seconds
    seed = FIRST_SEED
    while time.monotonic() < deadline or outcomes.total() < MIN_CASES:
        try:
            outcomes[run_case(cursor, target, seed)] += 1
        except psycopg2.Error as error:
            sys.exit(f"{error.pgcode} {error}\nRepeat with: FUZZ_SEED={seed} scripts/fuzz {target}")
        if target == "grammar":
            connection.rollback()
        seed += 1
    connection.rollback()
    print(f"{target}: {outcomes.total()} cases, {dict(outcomes.most_common())}", flush=True)
    assert outcomes["accepted"] and len(outcomes) > 1, "the mutations are too weak or too strong"


def main() -> None:
    connection = psycopg2.connect("")
    cursor = connection.cursor()
    cursor.execute(SETUP)
    connection.commit()
    for tokens in CORPUS:
        cursor.execute("SELECT cubeext.execute(%s)", (" ".join(tokens),))
        connection.rollback()

    # A statement takes much longer than a decoder's case.
    targets = sys.argv[1:] or ("grammar", *DECODERS)
    shares = {target: len(DECODERS) if target == "grammar" else 1 for target in targets}
    for target, share in shares.items():
        fuzz(connection, target, SECONDS * share / sum(shares.values()))


if __name__ == "__main__":
    main()
