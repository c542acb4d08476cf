"""Random queries on a Schema. Most are within its cube's reach, and some just outside."""

from __future__ import annotations

import random

from expressions import Expressions
from schema import Schema, Table, Value


class RandomQuery(Expressions):
    def __init__(self, schema: Schema, rng: random.Random) -> None:
        super().__init__(schema, rng)
        self.ctes: list[str] = []
        self.keys = list(
            {key.sql: key for key in (self.key() for _ in range(rng.randrange(4)))}.values()
        )
        self.conditions = [self.condition() for _ in range(rng.randrange(3))]
        if schema.cube_filter and rng.random() < 0.9:
            self.conditions.append(schema.cube_filter)
        self.has_constant = self._sometimes(0.08, "constant in a subquery")
        query = self._without_aggregates() if self.keys and rng.random() < 0.15 else self._grouped()
        self.sql = f"WITH {', '.join(self.ctes)} {query}" if self.ctes else query

    def _sometimes(self, chance: float, feature: str) -> bool:
        if self.rng.random() >= chance:
            return False
        self.features.add(feature)
        return True

    def _joined_lookups(self) -> list[Table]:
        for lookup in reversed(self.schema.lookups):
            if lookup.name in self.tables or self.rng.random() < 0.3:
                assert lookup.parent
                self.tables |= {lookup.name, lookup.parent.name}
        return [lookup for lookup in self.schema.lookups if lookup.name in self.tables]

    def _item(self, name: str) -> str:
        if name == "fact" and self.has_constant:
            return "(SELECT *, 1 AS one FROM fact) fact"
        if self._sometimes(0.07, "CTE"):
            fence = self.rng.choice(["", "MATERIALIZED", "NOT MATERIALIZED"])
            self.ctes.append(f"{name}_rows AS {fence} (SELECT * FROM {name})")
            return f"{name}_rows {name}"
        if self.rng.random() < 0.15:
            return f"(SELECT * FROM {name}{self.rng.choice(['', '', ' ORDER BY 1'])}) {name}"
        return name

    def _spine(self, value: Value) -> tuple[str, str]:
        """Some values of a dimension, and a condition that joins them to it."""
        rows = "), (".join([*self.literals(value, 4), "NULL"])
        return f"(VALUES ({rows})) spine (k)", f"spine.k = {value.sql}"

    def _join_spine(self, star: str, value: Value, extra: str) -> str:
        spine, on = self._spine(value)
        if self._sometimes(0.5, "nullable fact table"):
            join = self.rng.choice(["LEFT", "LEFT", "FULL"])
            return f"({spine} {join} JOIN {star} ON {on}{extra * (join == 'LEFT')})"
        self.features.add("other table")
        on = self.rng.choice(
            [on, on.replace("=", "IS NOT DISTINCT FROM", 1), on.replace("=", "<", 1)]
        )
        return f"({star} {self.rng.choice(['', 'LEFT'])} JOIN {spine} ON {on}{extra})"

    def _from_clause(self) -> str:
        rng = self.rng
        commas = rng.random() < 0.2
        joined = self.dimension() if rng.random() < 0.25 and not commas else None
        joined = joined if joined and joined.column else None
        extra = f" AND {self.condition()}" if joined and rng.random() < 0.3 else ""
        lateral = self.dimension() if self._sometimes(0.03, "LATERAL") else None
        items = [self._item("fact")]
        if joined and joined.tables == {"fact"} and not extra and rng.random() < 0.5:
            items[0], joined = self._join_spine(items[0], joined, ""), None
        for lookup in self._joined_lookups():
            equalities = [" = ".join(rng.sample(pair, 2)) for pair in lookup.join_pairs]
            if rng.random() < 0.04:
                equalities.append(f"{lookup.name}.{lookup.columns[0].name} IS NOT NULL")
            on = " AND ".join(equalities)
            item = self._item(lookup.name)
            join = rng.choice(["JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN"])
            if commas:
                items.insert(rng.randint(0, len(items)), item)
                self.conditions += equalities
            elif join == "RIGHT JOIN":
                items[0] = f"({item} RIGHT JOIN {items[0]} ON {on})"
            else:
                items[0] = f"({items[0]} {join} {item} ON {on})"
        if joined:
            items[0] = self._join_spine(items[0], joined, extra)
        if lateral:
            items.append(f"generate_series(1, length({lateral.sql}::text) % 3) copies")
        if rng.random() < 0.03:
            items.append("(VALUES (1), (2)) twice (n)")
        return ", ".join(items)

    def _select(self, outputs: list[str], prefix: str = "") -> str:
        source = self._from_clause()
        self.rng.shuffle(self.conditions)
        where = f" WHERE {' AND '.join(self.conditions)}" if self.conditions else ""
        columns = ", ".join(f"{output} AS o{n}" for n, output in enumerate(outputs))
        return f"SELECT {prefix}{columns} FROM {source}{where}"

    def _without_aggregates(self) -> str:
        outputs = [key.canonical() for key in self.keys]
        key = self.keys[0]
        if self._sometimes(0.25, "set operation"):
            rows = self._select(outputs)
            return f"{rows} {self.rng.choice(['UNION', 'INTERSECT'])} {rows}"
        if key.column and self._sometimes(0.4, "IN or EXISTS"):
            spine, on = self._spine(key)
            if self.rng.random() < 0.5:
                return f"SELECT k IN ({self._select([key.sql])}) FROM {spine}"
            self.conditions.append(on.replace("spine", "outside"))
            spine = spine.replace("spine", "outside")
            return f"SELECT k::text FROM {spine} WHERE EXISTS ({self._select(['1'])})"
        return self._select(outputs, "DISTINCT ")

    def _group_by(self, outputs: list[str]) -> str:
        keys = ", ".join(key.sql for key in self.keys)
        if keys and self._sometimes(0.12, "grouping sets"):
            outputs += [f"GROUPING({keys})", f"{self.keys[0].canonical()}::text"]
            sets = f"GROUPING SETS (({keys}), ({self.keys[-1].sql}), ())"
            keys = self.rng.choice([f"ROLLUP ({keys})", f"CUBE ({keys})", sets])
        tests = [f"{key.sql} IS {self.rng.choice(['', 'NOT'])} NULL" for key in self.keys]
        having = f" HAVING {self.rng.choice([*tests, 'count(*) > 1', 'count(*) > 20'])}"
        return f" GROUP BY {keys}" * bool(keys) + having * (self.rng.random() < 0.15)

    def _grouped(self) -> str:
        rng = self.rng
        outputs = [self.aggregate() for _ in range(rng.randint(0 if self.keys else 1, 3))]
        outputs += [key.canonical() for key in self.keys] + ["sum(one)"] * self.has_constant
        if self._sometimes(0.04, "window"):
            outputs.append("rank() OVER (ORDER BY count(*))")
        tail = self._group_by(outputs)
        query = self._select(outputs) + tail
        if rng.random() < 0.08:
            return f"SELECT * FROM ({query}) inner_query WHERE o0 IS NOT NULL"
        if self._sometimes(0.05, "set operation"):
            return f"{query} UNION ALL {query}"
        if self._sometimes(0.2, "LIMIT"):
            order = ", ".join(
                f"{n + 1} {rng.choice(['ASC', 'DESC'])} NULLS {rng.choice(['FIRST', 'LAST'])}"
                for n in range(len(outputs))
            )
            return (
                f"{query} ORDER BY {order} LIMIT {rng.choice([1, 5])} OFFSET {rng.choice([0, 2])}"
            )
        return query
