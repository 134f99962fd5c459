package emulator.dictionary;

import emulator.catalog.Column;
import emulator.catalog.SchemaObject;
import emulator.engine.Engine;
import emulator.engine.Literals;
import emulator.engine.Result;
import emulator.session.Database;
import emulator.session.Session;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The data dictionary. Its views are tables of the engine, which are brought up to date when a statement reads them.
 * Every user sees every object in them. Source: DICTIONARY.
 */
public final class Dictionary {
    private static final Map<String, View<?>> VIEWS = Stream.of(TableViews.all(), PartitionViews.all(),
        IndexViews.all(), ObjectViews.all(), ServerViews.all()).flatMap(List::stream)
        .collect(Collectors.toMap(view -> view.name, view -> view));

    private Dictionary() { }

    /** Null if there is no such view here. */
    public static View<?> find(String name) {
        return VIEWS.get(name.startsWith("USER_") ? "ALL_" + name.substring("USER_".length()) : name);
    }

    /** Runs a statement that reads these views. Such statements take turns, since some rows depend on the user. */
    public static Result showing(Set<View<?>> views, Session session, Supplier<Result> statement) {
        if (views.isEmpty()) {
            return statement.get();
        }
        synchronized (session.database.dictionaryRows) {
            views.forEach(view -> update(view, session));
            return statement.get();
        }
    }

    private static void update(View<?> view, Session session) {
        Map<String, List<Long>> updates = session.database.dictionaryUpdates;
        List<Long> now = List.of((long) session.id, session.database.changes.get());
        if (view.isDynamic() || !now.equals(updates.get(view.name))) {
            updates.remove(view.name);
            storeRows(view, session);
            updates.put(view.name, now);
        }
    }

    private static void storeRows(View<?> view, Session session) {
        Database database = session.database;
        Engine engine = database.housekeeper;
        Map<List<Object>, Long> stored =
            database.dictionaryRows.computeIfAbsent(view.name, name -> create(view, engine));
        Set<List<Object>> wanted = view.rows(session);
        if (wanted.equals(stored.keySet())) {
            return;
        }
        List<Object[]> gone = stored.entrySet().stream().filter(row -> !wanted.contains(row.getKey()))
            .map(row -> new Object[] {row.getValue()}).toList();
        stored.keySet().retainAll(wanted);
        List<Object[]> added = new ArrayList<>();
        for (List<Object> row : wanted) {
            if (!stored.containsKey(row)) {
                long id = SchemaObject.newId();
                stored.put(row, id);
                added.add(Stream.concat(Stream.of(id), row.stream()).toArray());
            }
        }
        engine.run("DELETE FROM " + view.table() + " WHERE _ROWID_ = ?", gone);
        engine.run("INSERT INTO %s (_ROWID_, %s) VALUES (%s)".formatted(view.table(), Literals.names(view.columns()),
            String.join(", ", Collections.nCopies(view.columns().size() + 1, "?"))), added);
        engine.run("COMMIT");
    }

    /** The first columns of a view name its object, so an index on them serves the usual joins. */
    private static Map<List<Object>, Long> create(View<?> view, Engine engine) {
        List<Column> columns = view.columns();
        engine.run("CREATE TABLE " + view.table() + columns.stream()
            .map(column -> Literals.quoted(column.name) + " " + column.type.inEngine())
            .collect(Collectors.joining(", ", " (", ")")));
        engine.run("CREATE INDEX ON " + view.table() + " ("
            + Literals.names(columns.subList(0, Math.min(3, columns.size()))) + ")");
        return new HashMap<>();
    }
}
