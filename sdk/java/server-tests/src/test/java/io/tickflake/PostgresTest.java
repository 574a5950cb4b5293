package io.tickflake;

import static io.tickflake.Checks.assertFails;
import static io.tickflake.Checks.awaitFailure;
import static io.tickflake.Checks.awaitRecovery;
import static org.junit.jupiter.api.Assertions.assertEquals;

import io.tickflake.TickflakeException.Kind;
import io.tickflake.lab.DatabaseServer;
import java.sql.Connection;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;

class PostgresTest extends ServerContract {
    @Override
    DatabaseServer.Kind kind() {
        return DatabaseServer.Kind.POSTGRESQL;
    }

    @Override
    String migration() {
        return "postgresql.sql";
    }

    private DataSource routing(DatabaseServer standby, Supplier<String> key) {
        AbstractRoutingDataSource routing = new AbstractRoutingDataSource() {
            @Override
            protected Object determineCurrentLookupKey() {
                return key.get();
            }
        };
        routing.setTargetDataSources(Map.of("replica", pool(standby.jdbcUrl(database))));
        routing.setDefaultTargetDataSource(pool);
        routing.afterPropertiesSet();
        return routing;
    }

    @Test
    void theCallersRouteToAReplicaIsNotFollowed() {
        patient(pool).init();
        ThreadLocal<String> key = new InheritableThreadLocal<>();
        try (DatabaseServer standby = server.standby()) {
            DataSource routing = routing(standby, key::get);
            key.set("replica");
            assertEquals(true, new JdbcTemplate(routing).queryForObject("SELECT pg_is_in_recovery()", Boolean.class));
            try (Generator ids = patient(routing).window(SHORT_WINDOW).build()) {
                assertReserved(ids.layout(), drawThroughRenewals(ids));
            }
        }
    }

    @Test
    void aDataSourceThatTurnsToAReplicaGivesAnErrorUntilItTurnsBack() {
        patient(pool).init();
        AtomicReference<String> key = new AtomicReference<>();
        try (DatabaseServer standby = server.standby();
                Generator ids = impatient(routing(standby, key::get))) {
            key.set("replica");
            long last = awaitFailure(ids, "leads to a replica");
            key.set(null);
            awaitRecovery(ids, last);
            assertEquals(0, ids.status().figures().get("lost_writes_total"));
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aSnapshotThatWasLeftOpenIsNotReadFrom(boolean autoCommit) throws Exception {
        patient(pool).init();
        try (Connection connection = pool.getConnection()) {
            connection.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
            connection.setAutoCommit(autoCommit);
            DataSource single = new SingleConnectionDataSource(connection, true);
            new JdbcTemplate(single).execute(autoCommit ? "BEGIN; SELECT 1" : "SELECT 1");
            store().swap("x", null, "new", TIMEOUT);
            assertEquals("new", new JdbcStore(new Connections(single), "default", Set.of()).get("x", TIMEOUT));
        }
    }

    @Test
    void anUnloggedTableIsRefusedUnlessAccepted() {
        patient(pool).init();
        new JdbcTemplate(pool).execute("ALTER TABLE tickflake_records SET UNLOGGED");
        assertFails(Kind.STORE, false, "unlogged", patient(pool)::build);
        patient(pool).acceptLoss("unlogged").build().close();
    }
}
