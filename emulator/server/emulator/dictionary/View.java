package emulator.dictionary;

import emulator.catalog.Column;
import emulator.catalog.DataType;
import emulator.catalog.DataType.Kind;
import emulator.engine.Literals;
import emulator.session.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A dictionary view: a row for each `T`, with only those of its columns that the emulator can fill. */
public final class View<T> {
    final String name;
    private final Function<Session, Stream<T>> subjects;
    private final List<Column> columns = new ArrayList<>();
    private final List<Function<T, Object>> cells = new ArrayList<>();

    /** The first column of an ALL_ view is its owner. */
    View(String name, Function<Session, Stream<T>> subjects) {
        this.name = name;
        this.subjects = subjects;
    }

    /** The V$ views show sessions and locks, which come and go without a change to any object. */
    boolean isDynamic() {
        return name.startsWith("V$");
    }

    View<T> text(String column, Function<T, Object> cell) {
        return column(column, DataType.varchar2(DataType.MAX_TEXT_BYTES), cell);
    }

    View<T> number(String column, Function<T, Object> cell) {
        return column(column, DataType.of(Kind.NUMBER), cell);
    }

    View<T> date(String column, Function<T, Object> cell) {
        return column(column, DataType.of(Kind.DATE), cell);
    }

    View<T> longText(String column, Function<T, Object> cell) {
        return column(column, DataType.of(Kind.LONG), cell);
    }

    View<T> either(String column, Predicate<T> holds, String yes, String no) {
        return text(column, subject -> holds.test(subject) ? yes : no);
    }

    View<T> yesOrNo(String column, Predicate<T> holds) {
        return either(column, holds, "YES", "NO");
    }

    private View<T> column(String column, DataType type, Function<T, Object> cell) {
        columns.add(new Column(column, type));
        cells.add(cell);
        return this;
    }

    public List<Column> columns() {
        return columns;
    }

    Set<List<Object>> rows(Session session) {
        return subjects.apply(session).map(subject -> cells.stream().map(cell -> cell.apply(subject)).toList())
            .collect(Collectors.toSet());
    }

    String table() {
        return Literals.quoted(name);
    }

    /** As it stands after FROM. Under its USER_ name it has only the session's own objects, and no owner. */
    public String inEngine(String usedName, Session session) {
        if (usedName.equals(name)) {
            return table();
        }
        return "(SELECT %s FROM %s WHERE %s = %s)".formatted(Literals.names(columns.subList(1, columns.size())),
            table(), Literals.names(columns.subList(0, 1)), Literals.of(session.user.name()));
    }
}
