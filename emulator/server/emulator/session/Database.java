package emulator.session;

import emulator.catalog.Catalog;
import emulator.catalog.SchemaObject;
import emulator.catalog.User;
import emulator.engine.Engine;
import emulator.engine.Functions;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/** One pluggable database: a catalog, the rows in an engine of its own, and its sessions. */
public final class Database implements AutoCloseable {
    /** What tests/oracle/grants.sql gives to the scratch user, so that the tests can rely on no more. */
    private static final List<String> ADMINISTRATORS_PRIVILEGES = List.of("CREATE SESSION", "CREATE TABLE",
        "CREATE VIEW", "CREATE MATERIALIZED VIEW", "CREATE SEQUENCE", "CREATE SYNONYM", "CREATE PROCEDURE",
        "CREATE TRIGGER", Session.MAY_LOCK);

    public final Catalog catalog = new Catalog();
    public final Set<Session> sessions = ConcurrentHashMap.newKeySet();
    /** Queries and DML share it, and DDL has it alone. It is never held during a wait for a lock. */
    public final ReadWriteLock latch = new ReentrantReadWriteLock();
    /** Reads and writes the dictionary's rows, outside all sessions' transactions. */
    public final Engine housekeeper;
    /** By view, the rows that the engine has of the dictionary, and their row ids. */
    public final Map<String, Map<List<Object>, Long>> dictionaryRows = new HashMap<>();
    /** Counts the statements that may have changed what the dictionary shows, which are all but the queries. */
    public final AtomicLong changes = new AtomicLong();
    /** By view, the session and the count of changes for which its rows were last brought up to date. */
    public final Map<String, List<Long>> dictionaryUpdates = new HashMap<>();
    /** The one user who may make users and tablespaces, and grant system privileges. */
    public final String administrator;
    final String engineName = "D" + SchemaObject.newId();

    public Database(String administrator, String password) {
        this.administrator = administrator;
        User user = new User(administrator, password);
        user.privileges().addAll(ADMINISTRATORS_PRIVILEGES);
        catalog.users.put(administrator, user);
        housekeeper = new Engine(engineName);
        Functions.declareIn(housekeeper);
    }

    /** The rows are freed once the last session has ended too. */
    @Override
    public void close() {
        housekeeper.close();
    }
}
