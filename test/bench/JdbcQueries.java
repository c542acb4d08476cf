import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Arrays;

/** Prints the geometric mean of the queries' median times. Arguments: a URL, then the queries. */
public final class JdbcQueries {
    private static final int ROUNDS = 2000;

    private static long nanoseconds(PreparedStatement statement) throws SQLException {
        long start = System.nanoTime();
        try (ResultSet rows = statement.executeQuery()) {
            int columns = rows.getMetaData().getColumnCount();
            while (rows.next()) {
                for (int column = 1; column <= columns; column++) {
                    rows.getObject(column);
                }
            }
        }
        return System.nanoTime() - start;
    }

    public static void main(String[] arguments) throws SQLException {
        double logSum = 0;
        try (Connection connection = DriverManager.getConnection(
                arguments[0], "postgres", System.getenv("PGPASSWORD"))) {
            for (String query : Arrays.copyOfRange(arguments, 1, arguments.length)) {
                try (PreparedStatement statement = connection.prepareStatement(query)) {
                    long[] times = new long[ROUNDS];
                    for (int round = 0; round < ROUNDS; round++) {
                        times[round] = nanoseconds(statement);
                    }
                    Arrays.sort(times);
                    logSum += Math.log(times[ROUNDS / 2] / 1e6);
                }
            }
        }
        System.out.printf("prepared, %.3f ms%n", Math.exp(logSum / (arguments.length - 1)));
    }
}
