package emulator;

import emulator.ddl.Ddl;
import emulator.dml.Binds;
import emulator.dml.Dml;
import emulator.engine.Result;
import emulator.error.Blocked;
import emulator.error.Ora;
import emulator.error.OraError;
import emulator.plsql.Block;
import emulator.session.Session;
import emulator.session.SessionControl;
import emulator.syntax.Tokens;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Runs a session's statements, and waits for the locks that they need. */
final class Statements {
    private static final Duration BETWEEN_TRIES = Duration.ofMillis(20);
    /** Oracle would wait for ever, or find a deadlock. A test had better fail. */
    private static final Duration LONGEST_WAIT = Duration.ofMinutes(2);

    private final Session session;

    Statements(Session session) {
        this.session = session;
    }

    Result run(String sql, Binds binds) {
        Tokens tokens = new Tokens(sql);
        if (tokens.binds().size() != binds.kinds().size()) {
            throw OraError.unknown("the error for " + binds.kinds().size() + " values of the binds " + tokens.binds());
        }
        boolean isBlock = tokens.at("BEGIN") || tokens.at("DECLARE");
        boolean isDdl = Stream.of("CREATE", "ALTER", "DROP", "GRANT", "REVOKE").anyMatch(tokens::at)
            && !tokens.at("ALTER SESSION");
        boolean isQuery = tokens.at("SELECT") || tokens.at("WITH") || tokens.at("(");
        return patiently(isBlock || isDdl, () -> {
            tokens.seek(0);
            if (isQuery) {
                return new Dml(session, tokens, binds).select();
            }
            try {
                if (isBlock) {
                    new Block(session, tokens).run();
                } else if (isDdl) {
                    new Ddl(session, tokens).run();
                } else {
                    return other(tokens, binds);
                }
                return Result.NOTHING;
            } finally {
                session.database.changes.incrementAndGet();
            }
        });
    }

    private Result other(Tokens tokens, Binds binds) {
        Dml dml = new Dml(session, tokens, binds);
        if (tokens.at("INSERT")) {
            return dml.insert();
        }
        String verb = tokens.acceptAny("UPDATE", "DELETE", "MERGE", "LOCK TABLE");
        if (verb == null) {
            control(tokens);
            return Result.NOTHING;
        }
        return switch (verb) {
            case "UPDATE" -> dml.update();
            case "DELETE" -> dml.delete();
            case "MERGE" -> dml.merge();
            default -> dml.lockTable();
        };
    }

    private void control(Tokens tokens) {
        if (tokens.accept("ALTER SESSION")) {
            SessionControl.alterSession(session, tokens);
        } else if (tokens.accept("SET TRANSACTION")) {
            SessionControl.setTransaction(session, tokens);
        } else if (tokens.accept("COMMIT")) {
            session.commit();
        } else if (tokens.accept("ROLLBACK")) {
            session.rollback();
        } else {
            throw OraError.unknown("statements that start with " + tokens.peek().text());
        }
        tokens.expectEnd();
    }

    /** Starts the statement again for as long as it is blocked and may wait. No other statement runs beside DDL. */
    private Result patiently(boolean runsAlone, Supplier<Result> statement) {
        Lock latch = runsAlone ? session.database.latch.writeLock() : session.database.latch.readLock();
        Instant start = Instant.now();
        session.waitSeconds = null;
        session.isCancelled = false;
        while (true) {
            latch.lock();
            try {
                session.blockedBy = null;
                return statement.get();
            } catch (Blocked blocked) {
                Duration waited = Duration.between(start, Instant.now());
                Ora.RESOURCE_BUSY.raiseIf(session.waitSeconds != null && waited.toSeconds() >= session.waitSeconds);
                Ora.CANCELLED.raiseIf(session.isCancelled);
                if (waited.compareTo(LONGEST_WAIT) > 0) {
                    throw OraError.unknown("how a wait of more than " + LONGEST_WAIT.toSeconds() + " seconds ends");
                }
                session.blockedBy = blocked.holder;
            } finally {
                latch.unlock();
            }
            LockSupport.parkNanos(BETWEEN_TRIES.toNanos());
        }
    }
}
