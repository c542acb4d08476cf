"""Random queries on a Schema. Most are within its cube's reach, and some just outside."""

from __future__ import annotations

import random

from schema import Schema, Table, Value


class QueryMaker:
    def __init__(self, schema: Schema, rng: random.Random) -> None:
        self.schema = schema
        self.rng = rng
        self.tables: set[str] = set()

    def _use(self, value: Value) -> Value:
        self.tables |= value.tables
        return value

    def _dimension(self) -> Value:
        if self.rng.random() < 0.02:
            return Value("(fact.id % 2)", frozenset())
        return self._use(self.rng.choice(self.schema.dimensions))

    def _key(self) -> Value:
        if self.schema.timeline.dimension and self.rng.random() < 0.25:
            return Value(self.schema.timeline.key(), frozenset())
        value = self._dimension()
        choice = self.rng.random()
        if choice < 0.25 and value.column and value.column.kind.expressions:
            expression = self.rng.choice(value.column.kind.expressions).format(value.sql)
            return Value(f"({expression})", value.tables)
        if choice > 0.92:
            return Value(f"(CASE WHEN {self._condition()} THEN 'y' ELSE 'n' END)", value.tables)
        return value

    def _condition(self) -> str:
        rng = self.rng
        if self.schema.timeline.is_known and rng.random() < 0.15:
            return self.schema.timeline.condition()
        value = self._dimension()
        choice = rng.random()
        if choice < 0.12:
            return f"({self._condition()} {rng.choice(['OR', 'AND NOT'])} {self._condition()})"
        if choice < 0.25 or value.column is None:
            return f"({value.sql} IS {rng.choice(['', 'NOT ', 'NOT '])}NULL)"
        first, second = (
            value.column.literal(rng.randrange(value.column.distinct + 2)) for _ in range(2)
        )
        if choice < 0.40 and "[]" not in value.column.kind.sql_type:
            return f"({value.sql} {rng.choice(['IN', 'NOT IN'])} ({first}, {second}))"
        if choice < 0.47:
            return f"({value.sql} BETWEEN SYMMETRIC {first} AND {second})"
        if choice < 0.52:
            return f"({value.sql} <> (SELECT {first}))"
        if choice < 0.60:
            return f"(length({value.sql}::text) % 2 = 0)"
        operator = rng.choice(["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM"])
        operands = rng.sample([value.sql, first], 2)
        return f"({operands[0]} {operator} {operands[1]})"

    def _aggregate(self) -> str:
        choice = self.rng.random()
        if choice < 0.15:
            return "count(*)"
        if choice < 0.20:
            return f"count(DISTINCT {self._dimension().sql})"
        measure = self._use(self.rng.choice(self.schema.measures))
        if choice < 0.27:
            call = f"{measure.sql} FILTER (WHERE {self._condition()})"
            return Value(call, measure.tables, measure.column).canonical()
        return measure.canonical()

    def _joined_lookups(self) -> list[Table]:
        for lookup in reversed(self.schema.lookups):
            if lookup.name in self.tables or self.rng.random() < 0.3:
                assert lookup.parent
                self.tables |= {lookup.name, lookup.parent.name}
        return [lookup for lookup in self.schema.lookups if lookup.name in self.tables]

    def _item(self, name: str) -> str:
        return f"(SELECT * FROM {name}) {name}" if self.rng.random() < 0.15 else name

    def _from_clause(self, conditions: list[str]) -> str:
        rng = self.rng
        commas = rng.random() < 0.25
        items = [self._item("fact")]
        for lookup in self._joined_lookups():
            equalities = [" = ".join(rng.sample(pair, 2)) for pair in lookup.join_pairs]
            if rng.random() < 0.04:
                equalities.append(f"{lookup.name}.{lookup.columns[0].name} IS NOT NULL")
            on = " AND ".join(equalities)
            item = self._item(lookup.name)
            join = rng.choice(["JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN"])
            if commas:
                items.insert(rng.randint(0, len(items)), item)
                conditions += equalities
            elif join == "RIGHT JOIN":
                items[0] = f"({item} RIGHT JOIN {items[0]} ON {on})"
            else:
                items[0] = f"({items[0]} {join} {item} ON {on})"
        if rng.random() < 0.04:
            items.append("(VALUES (1), (2)) twice (n)")
        return ", ".join(items)

    def make(self) -> str:
        rng = self.rng
        self.tables = {"fact"}
        keys = list(
            {key.sql: key for key in (self._key() for _ in range(rng.randrange(4)))}.values()
        )
        conditions = [self._condition() for _ in range(rng.randrange(3))]
        if self.schema.cube_filter and rng.random() < 0.9:
            conditions.append(self.schema.cube_filter)
        outputs = [key.canonical() for key in keys]
        grouping = ", ".join(key.sql for key in keys)
        shape = rng.random()
        distinct = bool(keys) and shape < 0.07
        if not distinct:
            outputs += [self._aggregate() for _ in range(rng.randint(0 if keys else 1, 3))]
        tail = f" GROUP BY {grouping}" if keys and not distinct else ""
        if tail and shape > 0.92:
            tail = f" GROUP BY ROLLUP ({grouping})"
        if not distinct and rng.random() < 0.15:
            tail += f" HAVING count(*) > {rng.choice([0, 1, 20])}"

        source = self._from_clause(conditions)
        rng.shuffle(conditions)
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        columns = ", ".join(f"{output} AS o{n}" for n, output in enumerate(outputs))
        query = f"SELECT {'DISTINCT ' * distinct}{columns} FROM {source}{where}{tail}"
        if rng.random() < 0.1:
            return f"SELECT * FROM ({query}) inner_query WHERE o0 IS NOT NULL"
        if rng.random() < 0.1:
            order = ", ".join(f"{n + 1} DESC" for n in range(len(outputs)))
            return f"{query} ORDER BY {order} LIMIT 5"
        return query
