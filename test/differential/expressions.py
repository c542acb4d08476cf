"""Random keys, conditions and aggregates on a Schema."""

from __future__ import annotations

import random
from dataclasses import replace

from schema import Measure, Schema, Value

VARIANCES = ["stddev", "stddev_pop", "stddev_samp", "variance", "var_pop", "var_samp"]


class Expressions:
    """Notes the tables that its expressions read, and which features they have."""

    def __init__(self, schema: Schema, rng: random.Random) -> None:
        self.schema = schema
        self.rng = rng
        self.tables = {"fact"}
        self.features: set[str] = set()

    def _use(self, value: Value) -> Value:
        self.tables |= value.tables
        return value

    def dimension(self) -> Value:
        if self.rng.random() < 0.01:
            return Value("(fact.id % 2)", frozenset())
        value = self.rng.choice(self.schema.dimensions)
        if value in self.schema.twins and self.rng.random() < 0.4:
            self.features.add("other side of a join")
            value = self.schema.twins[value]
        return self._use(value)

    def literals(self, value: Value, count: int) -> list[str]:
        assert value.column
        choices = value.column.distinct + 2
        return [value.column.literal(self.rng.randrange(choices)) for _ in range(count)]

    def key(self) -> Value:
        if self.schema.timeline.dimension and self.rng.random() < 0.25:
            return Value(self.schema.timeline.key(), frozenset())
        value = self.dimension()
        choice = self.rng.random()
        if choice < 0.25 and value.column and value.column.kind.expressions:
            expression = self.rng.choice(value.column.kind.expressions).format(value.sql)
            return Value(f"({expression})", value.tables)
        if choice > 0.92:
            return Value(f"(CASE WHEN {self.condition()} THEN 'y' ELSE 'n' END)", value.tables)
        return value

    def condition(self) -> str:
        rng = self.rng
        if self.schema.timeline.is_known and rng.random() < 0.15:
            return self.schema.timeline.condition()
        value = self.dimension()
        choice = rng.random()
        if choice < 0.12:
            return f"({self.condition()} {rng.choice(['OR', 'AND NOT'])} {self.condition()})"
        if choice < 0.25 or value.column is None:
            return f"({value.sql} IS {rng.choice(['', 'NOT ', 'NOT '])}NULL)"
        first, second = self.literals(value, 2)
        if choice < 0.38 and "[]" not in value.column.kind.sql_type:
            return f"({value.sql} {rng.choice(['IN', 'NOT IN'])} ({first}, {second}))"
        if choice < 0.45:
            return f"({value.sql} BETWEEN SYMMETRIC {first} AND {second})"
        if choice < 0.56:
            self.features.add("subquery in a condition")
            values = f"(VALUES ({first}), ({second})) v (v)"
            return rng.choice(
                [
                    f"({value.sql} {rng.choice(['<>', '>='])} (SELECT {first}))",
                    f"({value.sql} {rng.choice(['IN', 'NOT IN'])} (SELECT v FROM {values}))",
                    f"EXISTS (SELECT FROM {values} WHERE v <= {value.sql})",
                ]
            )
        if choice < 0.62:
            return f"(length({value.sql}::text) % 2 = 0)"
        operator = rng.choice(["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM"])
        operands = rng.sample([value.sql, first], 2)
        return f"({operands[0]} {operator} {operands[1]})"

    def _number(self) -> str:
        """The same for all the rows of a cuboid's row."""
        value = self.dimension()
        if value.column and value.column.kind.is_exact and self.rng.random() < 0.7:
            return value.sql
        return self.rng.choice(["2", "0.50", f"length({value.sql}::text)"])

    def _of_dimension(self) -> str:
        value = self.dimension()
        text = f'({value.sql})::text COLLATE "C"'
        self.features.add("aggregate of a dimension")
        return self.rng.choice(
            [
                f"count({self.rng.choice(['', 'DISTINCT '])}{value.sql})",
                f"{self.rng.choice(['sum', 'avg', *VARIANCES])}({self._number()})",
                f"{self.rng.choice(['min', 'max'])}({text})",
                f"percentile_disc(0.4) WITHIN GROUP (ORDER BY {text})",
                f"md5(string_agg({text}, ',' ORDER BY {text}))",
                f"sum(CASE WHEN {self.condition()} THEN 1 ELSE 0.0 END)",
                f"count(*) FILTER (WHERE {self.condition()})",
                self.rng.choice(["sum(1)", "min(1)", "count(1)", "avg(2.5)", "count(NULL::text)"]),
            ]
        )

    def _arithmetic(self, number: str) -> str:
        sums = [m for m in self.schema.measures if m.function == "sum" and m.kind.is_exact]
        other = self._use(self.rng.choice(sums).argument).sql if sums else "1"
        return self.rng.choice(
            [
                f"{number}::numeric",
                f"{number}::numeric * {self._number()}",
                f"{self._number()} - {number}::numeric",
                f"-{number}",
                f"{number} + {other}::numeric",
                f"coalesce({number}, 7)",
                f"CASE WHEN {number} IS NULL THEN {self._number()} ELSE 0.0 END",
                f"CASE WHEN {self.condition()} THEN {number} ELSE 0.0 END",
            ]
        )

    def _derived(self, measure: Measure) -> Measure:
        """One that nobody declared."""
        rng = self.rng
        argument = measure.argument.sql
        self.features.add("derived aggregate")
        if measure.function in ("sum", "avg") and measure.kind.is_exact:
            measure = replace(measure, function=rng.choice(["count", measure.function]))
            argument = self._arithmetic(argument)
        elif measure.function == "stddev":
            measure = replace(measure, function=rng.choice(["sum", "avg", *VARIANCES]))
            argument = rng.choice([argument, f"{argument}::numeric"])
        elif rng.random() < 0.5:
            argument = f"CASE WHEN {self.condition()} THEN {argument} END"
        else:
            return replace(measure, condition=measure.condition or self.condition())
        return replace(measure, argument=Value(argument, frozenset()))

    def aggregate(self) -> str:
        choice = self.rng.random()
        if choice < 0.12:
            return "count(*)"
        if choice < 0.27:
            return self._of_dimension()
        measure = self.rng.choice(self.schema.measures)
        self._use(measure.argument)
        self.features.add(measure.function)
        if choice < 0.50 and not measure.condition:
            measure = self._derived(measure)
        elif choice < 0.56 and not measure.condition:
            measure = replace(measure, condition=self.condition())
        return measure.canonical()
