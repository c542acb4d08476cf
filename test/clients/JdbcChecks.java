import java.sql.Connection;
import java.sql.Date;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Timestamp;
import java.sql.Types;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;

/** Compares a session that requires cubes with one that ignores them. Arguments: a URL and a check. */
public final class JdbcChecks {
    /** pgJDBC prepares on the fifth execution, and PostgreSQL weighs a generic plan five later. */
    private static final int ROUNDS = 20;
    private static final int FETCH_SIZE = 7;
    private static final String MEASURES =
            "count(*), sum(quantity), sum(amount), avg(amount), stddev(amount), count(DISTINCT customer)";
    private static final String[] REGIONS = {"north", "C\u00f4te d'Or", null, "nowhere", "south"};

    private interface Binder {
        void bind(PreparedStatement statement, int round) throws SQLException;
    }

    private record Query(String groups, String condition, Binder binder) {
        String sql() {
            return "SELECT %s, %s FROM star WHERE %s GROUP BY %1$s".formatted(groups, MEASURES, condition);
        }
    }

    private static final List<Query> QUERIES = List.of(
            new Query("day", "region = ?",
                    (statement, round) -> statement.setString(1, REGIONS[round % REGIONS.length])),
            new Query("city, category", "region IS NOT DISTINCT FROM ? OR channel = 'web'",
                    (statement, round) -> statement.setString(1, REGIONS[round % REGIONS.length])),
            // java.sql's dates go without a type, and java.time's with one.
            new Query("region, category", "day >= ? AND day < ?", (statement, round) -> {
                statement.setDate(1, Date.valueOf(day(round)));
                statement.setObject(2, day(round + 10));
            }),
            new Query("shipped, city", "shipped >= ? AND day < ?", (statement, round) -> {
                statement.setTimestamp(1, Timestamp.valueOf(LocalDateTime.of(2024, 4, 1, round, 0)));
                statement.setObject(2, day(round + 5).atTime(12, 0));
            }),
            new Query("day", "? IS NULL OR store_id = ?", (statement, round) -> {
                for (int parameter = 1; parameter <= 2; parameter++) {
                    if (round % 3 == 2) {
                        statement.setNull(parameter, Types.INTEGER);
                    } else {
                        statement.setInt(parameter, 1 + round % 14);
                    }
                }
            }));

    private final Connection cube;
    private final Connection tables;
    private final Connection writer;

    private JdbcChecks(Connection cube, Connection tables, Connection writer) throws SQLException {
        this.cube = cube;
        this.tables = tables;
        this.writer = writer;
        execute(cube, "SET cubeext.rewrite = require");
        execute(tables, "SET cubeext.rewrite = off");
        execute(writer, "SET lock_timeout = '10s'");
    }

    private static LocalDate day(int round) {
        return LocalDate.of(2024, 1, 1).plusDays(3L * round);
    }

    private static void check(boolean condition, String message) {
        if (!condition) {
            throw new AssertionError(message);
        }
    }

    private static void checkEqual(Object actual, Object expected, String where) {
        check(Objects.equals(actual, expected), where + "\n  cube:   " + actual + "\n  tables: " + expected);
    }

    private static void execute(Connection connection, String sql) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            statement.execute(sql);
        }
    }

    /** One number about a statement of the cube's session, from pg_prepared_statements or pg_cursors. */
    private long inspect(String aggregate, String view) throws SQLException {
        String sql = "SELECT " + aggregate + " FROM " + view + " WHERE statement ~ 'stddev[(]'";
        try (Statement statement = cube.createStatement(); ResultSet rows = statement.executeQuery(sql)) {
            rows.next();
            return rows.getLong(1);
        }
    }

    private static List<String> columns(ResultSet rows) throws SQLException {
        ResultSetMetaData metadata = rows.getMetaData();
        List<String> columns = new ArrayList<>();
        for (int column = 1; column <= metadata.getColumnCount(); column++) {
            columns.add("%s %s(%d, %d)".formatted(metadata.getColumnLabel(column),
                    metadata.getColumnTypeName(column), metadata.getPrecision(column), metadata.getScale(column)));
        }
        return columns;
    }

    private static List<String> sortedRows(ResultSet rows) throws SQLException {
        int columns = rows.getMetaData().getColumnCount();
        List<String> result = new ArrayList<>();
        while (rows.next()) {
            List<Object> row = new ArrayList<>();
            for (int column = 1; column <= columns; column++) {
                row.add(rows.getObject(column));
            }
            result.add(row.toString());
        }
        Collections.sort(result);
        return result;
    }

    /** Returns the number of rows. */
    private static int compare(ResultSet actual, ResultSet expected, String where) throws SQLException {
        checkEqual(columns(actual), columns(expected), where);
        List<String> rows = sortedRows(expected);
        checkEqual(sortedRows(actual), rows, where);
        return rows.size();
    }

    private void write() throws SQLException {
        execute(writer, "SELECT add_sales(300)");
    }

    private void refresh() throws SQLException {
        execute(writer, "SELECT cubeext.execute('REFRESH CUBE sales_cube')");
    }

    private void compareRounds(Query query, PreparedStatement actual, PreparedStatement expected)
            throws SQLException {
        int rows = 0;
        for (int round = 0; round < ROUNDS; round++) {
            query.binder().bind(actual, round);
            query.binder().bind(expected, round);
            rows += compare(actual.executeQuery(), expected.executeQuery(), query.sql() + ", round " + round);
        }
        check(rows > ROUNDS, "too few rows to compare: " + query.sql());
    }

    /** Returns how many of the queries ran on a generic plan. */
    private int comparePrepared() throws SQLException {
        int generic = 0;
        for (Query query : QUERIES) {
            try (PreparedStatement actual = cube.prepareStatement(query.sql());
                    PreparedStatement expected = tables.prepareStatement(query.sql())) {
                compareRounds(query, actual, expected);
                write();
                compareRounds(query, actual, expected);
                refresh();
                compareRounds(query, actual, expected);
            }
            check(inspect("max(generic_plans + custom_plans)", "pg_prepared_statements") > 2 * ROUNDS,
                    "the server did not keep " + query.sql());
            if (inspect("max(generic_plans)", "pg_prepared_statements") > 0) {
                generic++;
            }
            execute(cube, "DEALLOCATE ALL");
        }
        return generic;
    }

    private void checkPrepared() throws SQLException {
        check(comparePrepared() > 0, "PostgreSQL never chose a generic plan");
    }

    /** PostgreSQL chooses by cost, so only this gives every query a generic plan. */
    private void checkGeneric() throws SQLException {
        execute(cube, "SET plan_cache_mode = force_generic_plan");
        check(comparePrepared() == QUERIES.size(), "a query had no generic plan");
    }

    private void checkCursor() throws SQLException {
        cube.setAutoCommit(false);
        for (Query query : QUERIES) {
            try (PreparedStatement actual = cube.prepareStatement(query.sql());
                    PreparedStatement expected = tables.prepareStatement(query.sql())) {
                actual.setFetchSize(FETCH_SIZE);
                query.binder().bind(actual, 0);
                query.binder().bind(expected, 0);
                ResultSet partlyFetched = actual.executeQuery();
                ResultSet whole = expected.executeQuery();
                check(inspect("count(*)", "pg_cursors") == 1, "no cursor is open for " + query.sql());
                write();
                refresh();
                // The next query starts with changes pending.
                write();
                check(compare(partlyFetched, whole, query.sql()) > 2 * FETCH_SIZE,
                        "too few rows to need a cursor: " + query.sql());
            }
            cube.commit();
        }
    }

    private void checkRefusal() throws SQLException {
        try (PreparedStatement statement = cube.prepareStatement("SELECT sum(amount) FROM sales WHERE customer = ?")) {
            statement.setInt(1, 1);
            statement.executeQuery();
        } catch (SQLException error) {
            if (error.getMessage().contains("no cube can answer the query")) {
                return;
            }
            throw error;
        }
        throw new AssertionError("require let a query read the fact table");
    }

    private static Connection connect(String url) throws SQLException {
        return DriverManager.getConnection(url, System.getenv("PGUSER"), System.getenv("PGPASSWORD"));
    }

    public static void main(String[] arguments) throws SQLException {
        String url = arguments[0];
        try (Connection cube = connect(url); Connection tables = connect(url); Connection writer = connect(url)) {
            JdbcChecks checks = new JdbcChecks(cube, tables, writer);
            switch (arguments[1]) {
                case "prepared" -> checks.checkPrepared();
                case "generic" -> checks.checkGeneric();
                case "cursor" -> checks.checkCursor();
                case "refusal" -> checks.checkRefusal();
                default -> throw new IllegalArgumentException("no such check: " + arguments[1]);
            }
        }
    }
}
