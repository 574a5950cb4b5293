package io.tickflake;

import static io.tickflake.TickflakeException.Kind.STORE;
import static io.tickflake.TickflakeException.retryable;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLWarning;
import java.sql.Statement;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;

/**
 * One row per record in {@code tickflake_records}. A rollback must never undo a window, so every call runs on a thread
 * of ours, and checks that its connection is on the primary and in nobody's transaction.
 */
final class JdbcStore implements Store {
    private final Connections connections;
    private final String namespace;
    private final Set<String> acceptedLoss;

    /** What a call does once its connection has passed the checks. */
    private interface Work<T> {
        T run(Connection connection, Dialect dialect) throws SQLException;
    }

    JdbcStore(Connections connections, String namespace, Set<String> acceptedLoss) {
        this.connections = connections;
        this.namespace = namespace;
        this.acceptedLoss = acceptedLoss;
    }

    @Override
    public String get(String name, long timeoutNanos) {
        return select(" AND name = ?", timeoutNanos, namespace, name).get(name);
    }

    @Override
    public Map<String, String> list(long timeoutNanos) {
        return select("", timeoutNanos, namespace);
    }

    @Override
    public long clock(long timeoutNanos) {
        return call(timeoutNanos, (connection, dialect) -> {
            try (Statement statement = connection.createStatement();
                    ResultSet row = statement.executeQuery(dialect.unixMs)) {
                return Layout.toNanos(row.next() ? row.getLong(1) : 0);
            }
        });
    }

    @Override
    public boolean swap(String name, String expected, String value, long timeoutNanos) {
        if (expected == null) {
            return write(timeoutNanos, value, namespace, name);
        }
        return write(timeoutNanos, value, namespace, name, expected);
    }

    private Map<String, String> select(String condition, long timeoutNanos, String... values) {
        return call(timeoutNanos, (connection, dialect) -> {
            Map<String, String> records = new HashMap<>();
            try (PreparedStatement select = connection.prepareStatement(dialect.selectAll + condition)) {
                bind(select, dialect, values);
                try (ResultSet rows = select.executeQuery()) {
                    while (rows.next()) {
                        records.put(text(rows, 1, dialect), text(rows, 2, dialect));
                    }
                }
            } catch (SQLException error) {
                if (!Dialect.isMissingTable(error)) {
                    throw error;
                }
            }
            return records;
        });
    }

    /** Inserts a row, or updates it if there is a fourth value to compare it with. */
    private boolean write(long timeoutNanos, String... values) {
        boolean isInsert = values.length == 3;
        return call(timeoutNanos, (connection, dialect) -> {
            // One autocommitted statement holds no row lock while this process is paused.
            connection.rollback();
            connection.setAutoCommit(true);
            try (PreparedStatement write = connection.prepareStatement(isInsert ? dialect.insert : dialect.update)) {
                bind(write, dialect, values);
                if (write.executeUpdate() != 1) {
                    return false;
                }
                checkCommitted(connection, dialect, write.getWarnings());
                return true;
            } catch (SQLException error) {
                if (isInsert ? Dialect.isDuplicateKey(error) : Dialect.isMissingTable(error)) {
                    return false;
                }
                throw error;
            }
        });
    }

    /** Creates the table, unless it is there. */
    void createTable(long timeoutNanos) {
        call(timeoutNanos, (connection, dialect) -> {
            connection.rollback();
            connection.setAutoCommit(true);
            try (Statement statement = connection.createStatement()) {
                try {
                    statement.execute(dialect.createTable);
                } catch (SQLException refusal) {
                    // Two that create it at once can collide, and a user may lack only the right to create it.
                    try {
                        statement.execute("SELECT 1 FROM tickflake_records WHERE 1 = 0");
                    } catch (SQLException stillMissing) {
                        throw refusal;
                    }
                }
            }
            return null;
        });
    }

    private <T> T call(long timeoutNanos, Work<T> work) {
        return connections.use(timeoutNanos, connection -> {
            Dialect dialect = Dialect.of(connection);
            try (Statement statement = connection.createStatement()) {
                if (dialect.hasOpenWork(statement)) {
                    throw inTransaction();
                }
            }
            boolean wasAutoCommit = connection.getAutoCommit();
            // Proxies that split reads from writes send a transaction to the primary.
            connection.setAutoCommit(false);
            try (Connections.Cleanup restore = () -> restore(connection, wasAutoCommit)) {
                // Its last user may have left a snapshot open, in which a fence would not show.
                connection.rollback();
                checkHazards(connection, dialect);
                return work.run(connection, dialect);
            }
        });
    }

    private static void restore(Connection connection, boolean autoCommit) throws SQLException {
        if (!connection.getAutoCommit()) {
            connection.rollback();
        }
        connection.setAutoCommit(autoCommit);
    }

    private void checkHazards(Connection connection, Dialect dialect) throws SQLException {
        try (Statement statement = connection.createStatement();
                ResultSet row = statement.executeQuery(dialect.hazards)) {
            if (!row.next() || row.getBoolean(1)) {
                throw retryable(
                        STORE,
                        "the DataSource leads to a replica or a read-only server;"
                                + " unless a failover is under way, give tickflake the primary's");
            }
            for (int i = 0; i < dialect.settings.size(); i++) {
                String setting = dialect.settings.get(i);
                if (row.getBoolean(i + 2) && !acceptedLoss.contains(setting)) {
                    throw TickflakeException.permanent(
                            STORE,
                            "with its present " + setting + ", this database can lose acknowledged writes, which would"
                                    + " repeat IDs; change that, or accept the risk by naming it in acceptLoss");
                }
            }
        }
    }

    private static void checkCommitted(Connection connection, Dialect dialect, SQLWarning warnings)
            throws SQLException {
        // A commit whose wait for a synchronous standby is cancelled succeeds, with only a warning.
        for (SQLWarning warning = warnings; warning != null; warning = warning.getNextWarning()) {
            if (dialect == Dialect.POSTGRESQL && !"00000".equals(warning.getSQLState())) {
                throw retryable(STORE, "the write may not be durable: " + warning.getMessage());
            }
        }
        try (Statement statement = connection.createStatement()) {
            if (!Dialect.ask(statement, dialect.isCommitted)) {
                throw inTransaction();
            }
        }
    }

    private static TickflakeException inTransaction() {
        return retryable(
                STORE,
                "the DataSource gave a connection that is inside someone's transaction, whose rollback would undo a"
                        + " reservation; give tickflake a pool that lends each connection to one user");
    }

    private static void bind(PreparedStatement statement, Dialect dialect, String... values) throws SQLException {
        for (int i = 0; i < values.length; i++) {
            if (dialect == Dialect.MYSQL) {
                statement.setBytes(i + 1, values[i].getBytes(UTF_8));
            } else {
                statement.setString(i + 1, values[i]);
            }
        }
    }

    private static String text(ResultSet row, int column, Dialect dialect) throws SQLException {
        return dialect == Dialect.MYSQL ? new String(row.getBytes(column), UTF_8) : row.getString(column);
    }
}
