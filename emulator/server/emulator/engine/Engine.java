package emulator.engine;

import emulator.catalog.Column;
import emulator.catalog.DataType;
import emulator.catalog.DataType.Kind;
import emulator.error.OraError;
import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.List;

/** One connection to H2, which executes every query and all DML. */
public final class Engine implements AutoCloseable {
    /** H2 gives up on a locked row at once, since a session waits for it outside the engine. */
    private static final String SETTINGS = ";MODE=Oracle;DEFAULT_NULL_ORDERING=HIGH;LOCK_TIMEOUT=20;TIME ZONE=UTC"
        + ";QUERY_CACHE_SIZE=64;MAX_MEMORY_ROWS=2000000000;DB_CLOSE_ON_EXIT=FALSE";
    private static final List<Object[]> NO_BINDS = List.<Object[]>of(new Object[0]);

    private final Connection connection;
    private volatile PreparedStatement running;

    /** The database lives in memory for as long as it has a connection. */
    public Engine(String database) {
        try {
            connection = DriverManager.getConnection("jdbc:h2:mem:" + database + SETTINGS);
            connection.setAutoCommit(false);
        } catch (SQLException error) {
            throw EngineErrors.translated(error);
        }
    }

    public Result run(String sql) {
        return run(sql, NO_BINDS);
    }

    /** Runs the statement once for each row of binds. */
    public Result run(String sql, List<Object[]> binds) {
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            running = statement;
            // A bind that a package's function has used up is no longer in the statement.
            int parameters = statement.getParameterMetaData().getParameterCount();
            long[] counts = new long[binds.size()];
            for (int row = 0; row < counts.length; row++) {
                Object[] values = binds.get(row);
                for (int position = 0; position < parameters; position++) {
                    statement.setObject(position + 1, values[position]);
                }
                if (statement.execute()) {
                    return fetched(statement.getResultSet());
                }
                counts[row] = statement.getLargeUpdateCount();
            }
            return Result.changed(counts);
        } catch (SQLException error) {
            throw EngineErrors.translated(error);
        } finally {
            running = null;
        }
    }

    public Object value(String expression) {
        return run("SELECT " + expression).rows().get(0)[0];
    }

    public long count(String from) {
        return ((BigDecimal) value("COUNT(*) FROM " + from)).longValue();
    }

    public boolean hasRows(String from) {
        return !run("SELECT 1 FROM " + from + " FETCH FIRST ROW ONLY").rows().isEmpty();
    }

    /** A query's columns, without running it. */
    public List<Column> describe(String query) {
        try (PreparedStatement statement = connection.prepareStatement(query)) {
            return columns(statement.getMetaData());
        } catch (SQLException error) {
            throw EngineErrors.translated(error);
        }
    }

    /** May be called from any thread. */
    public void cancel() {
        PreparedStatement statement = running;
        try {
            if (statement != null) {
                statement.cancel();
            }
        } catch (SQLException ended) {
            // The statement has ended by itself in the meantime.
        }
    }

    @Override
    public void close() {
        try {
            connection.close();
        } catch (SQLException error) {
            throw EngineErrors.translated(error);
        }
    }

    private static Result fetched(ResultSet results) throws SQLException {
        List<Column> columns = columns(results.getMetaData());
        List<Object[]> rows = new ArrayList<>();
        while (results.next()) {
            Object[] row = new Object[columns.size()];
            for (int position = 0; position < row.length; position++) {
                row[position] = results.getObject(position + 1, javaType(columns.get(position).type.kind()));
            }
            rows.add(row);
        }
        return new Result(new long[0], columns, rows);
    }

    private static Class<?> javaType(Kind kind) {
        return switch (kind) {
            case NUMBER -> BigDecimal.class;
            case BINARY_DOUBLE -> Double.class;
            case BINARY_FLOAT -> Float.class;
            case DATE, TIMESTAMP -> LocalDateTime.class;
            case TIMESTAMP_TZ -> OffsetDateTime.class;
            case RAW -> byte[].class;
            case VARCHAR2, CHAR, CLOB, LONG -> String.class;
        };
    }

    private static List<Column> columns(ResultSetMetaData described) throws SQLException {
        List<Column> columns = new ArrayList<>();
        for (int number = 1; number <= described.getColumnCount(); number++) {
            columns.add(new Column(described.getColumnLabel(number), type(described, number)));
        }
        return columns;
    }

    private static DataType type(ResultSetMetaData described, int number) throws SQLException {
        String name = described.getColumnTypeName(number);
        int size = described.getPrecision(number);
        int scale = described.getScale(number);
        boolean isStored = !described.getTableName(number).isEmpty();
        return switch (name) {
            // A computed number has no precision on Oracle.
            case "NUMERIC" -> isStored && size <= 38 ? new DataType(Kind.NUMBER, size, scale, false)
                : DataType.of(Kind.NUMBER);
            case "INTEGER", "BIGINT" -> DataType.of(Kind.NUMBER);
            // The engine computes a DECFLOAT only from a double.
            case "DOUBLE PRECISION", "DECFLOAT" -> DataType.of(Kind.BINARY_DOUBLE);
            case "REAL" -> DataType.of(Kind.BINARY_FLOAT);
            case "TIMESTAMP" -> scale == 0 ? DataType.of(Kind.DATE) : new DataType(Kind.TIMESTAMP, null, scale, false);
            case "TIMESTAMP WITH TIME ZONE" -> new DataType(Kind.TIMESTAMP_TZ, null, scale, false);
            case "BINARY VARYING" -> new DataType(Kind.RAW, Math.min(size, 2000), null, false);
            case "CHARACTER" -> new DataType(Kind.CHAR, size, null, true);
            case "CHARACTER VARYING", "NULL" -> switch (size) {
                case DataType.CLOB_LENGTH -> DataType.of(Kind.CLOB);
                case DataType.LONG_LENGTH -> DataType.of(Kind.LONG);
                default -> {
                    int length = size > DataType.SPARE_LENGTH ? size - DataType.SPARE_LENGTH : Math.max(1, size);
                    yield new DataType(Kind.VARCHAR2, Math.min(length, DataType.MAX_TEXT_BYTES), null, true);
                }
            };
            default -> throw OraError.unknown("a result of the type " + name);
        };
    }
}
