package emulator.dml;

import static emulator.engine.Literals.quoted;

import emulator.catalog.Column;
import emulator.catalog.Constraint;
import emulator.catalog.DataType.Kind;
import emulator.catalog.Name;
import emulator.catalog.Partition;
import emulator.catalog.Partitioning;
import emulator.catalog.Table;
import emulator.dictionary.Dictionary;
import emulator.engine.Engine;
import emulator.engine.Literals;
import emulator.engine.Result;
import emulator.error.Blocked;
import emulator.error.Ora;
import emulator.error.OraError;
import emulator.session.Locks.Mode;
import emulator.session.RowRules;
import emulator.session.Session;
import emulator.syntax.Tokens;
import java.util.List;

/** Queries, INSERT, UPDATE, DELETE, MERGE and LOCK TABLE: takes their locks, and has the engine execute them. */
public final class Dml {
    private final Scope scope;
    private final Session session;
    private final Tokens tokens;
    private final Expressions expressions;
    private final Binds binds;
    private Table target;
    private String targetAlias;
    /** The partition that the statement is confined to, or null. */
    private Partition partition;
    private Result result;

    public Dml(Session session, Tokens tokens, Binds binds) {
        this.session = session;
        this.tokens = tokens;
        this.binds = binds;
        scope = new Scope(session, tokens);
        scope.bindValues = binds.rows().get(0);
        expressions = new Expressions(scope);
    }

    public Result select() {
        String sql = new Queries(scope).outermost().sql();
        if (tokens.accept("FOR UPDATE")) {
            readWait();
            Ora.CHANGE_IN_READ_ONLY_TRANSACTION.raiseIf(session.isReadOnly);
            scope.tables.forEach(table -> session.locks.take(table, Mode.ROW_EXCLUSIVE));
            sql += " FOR UPDATE";
        }
        tokens.expectEnd();
        if (scope.tables.isEmpty() && !scope.dictionaryViews.isEmpty()) {
            // The same few queries come from every session, so they go to one connection, which keeps them parsed.
            return execute(session.database.housekeeper, sql);
        }
        return execute(session.engine, sql);
    }

    public Result insert() {
        boolean asksForDirectPath = List.of(tokens.next().hint().split("\\s+")).contains("APPEND");
        tokens.expect("INTO");
        readTarget("INSERT");
        List<Column> columns = insertedColumns();
        String head = "INSERT INTO " + target.inEngine() + " (" + Literals.names(columns) + ") ";
        if (tokens.accept("VALUES")) {
            return change(head + values(columns));
        }
        String query = new Queries(scope).query().sql();
        // A trigger or an enabled foreign key makes it a conventional insert. Source: DIRECT_PATH.
        boolean isDirect = asksForDirectPath && target.triggers.isEmpty()
            && target.constraints.stream().noneMatch(key -> key.parent != null && key.isEnabled);
        if (isDirect) {
            session.locks.take(target, Mode.EXCLUSIVE);
        }
        change(head + query);
        if (isDirect) {
            session.loadedDirectly.add(target);
        }
        return result;
    }

    public Result update() {
        readTarget("UPDATE");
        tokens.expect("SET");
        String assignments = assignments(List.of());
        return change("UPDATE " + target.inEngine() + " " + targetAlias + " SET " + assignments + where());
    }

    public Result delete() {
        tokens.accept("FROM");
        readTarget("DELETE");
        return change("DELETE FROM " + target.inEngine() + " " + targetAlias + where());
    }

    public Result merge() {
        tokens.expect("INTO");
        readTarget("UPDATE");
        tokens.expect("USING");
        String source = new Sources(scope).source();
        tokens.expect("ON");
        String on = tokens.bracketed(expressions::condition);
        String sql = "MERGE INTO %s %s USING %s ON (%s)".formatted(target.inEngine(), targetAlias, source, on);
        if (tokens.accept("WHEN MATCHED THEN UPDATE SET")) {
            List<Column> joined = target.columns().stream()
                .filter(column -> on.contains(targetAlias + "." + quoted(column.name))).toList();
            sql += " WHEN MATCHED THEN UPDATE SET " + assignments(joined);
        }
        if (tokens.accept("WHEN NOT MATCHED THEN INSERT")) {
            List<Column> columns = insertedColumns();
            tokens.expect("VALUES");
            sql += " WHEN NOT MATCHED THEN INSERT (" + Literals.names(columns) + ") " + values(columns);
        }
        if (partition != null) {
            throw OraError.unknown("MERGE into one partition");
        }
        return change(sql);
    }

    /** Locking an interval partition by a value makes it. Source: INTERVAL_EXCHANGE. */
    public Result lockTable() {
        Table table = session.catalog.table(Name.read(tokens, session.schema));
        session.requireTo("LOCK", table);
        Partition locked;
        if (tokens.accept("PARTITION FOR")) {
            Partitioning partitioning = PartitionClause.partitioningOf(table);
            Object key = tokens.bracketed(() -> PartitionClause.key(scope, partitioning.key.get(0)));
            locked = partitioning.makeHolding(key, table.segment);
            Ora.PARTITION_OUT_OF_RANGE.raiseIf(locked == null);
        } else {
            locked = PartitionClause.optional(scope, table);
        }
        tokens.expect("IN");
        String mode = tokens.expect("ROW SHARE", "ROW EXCLUSIVE", "SHARE ROW EXCLUSIVE", "SHARE", "EXCLUSIVE");
        tokens.expect("MODE");
        readWait();
        tokens.expectEnd();
        if (locked != null) {
            session.locks.take(table, mode.endsWith("SHARE") ? Mode.ROW_SHARE : Mode.ROW_EXCLUSIVE);
        }
        session.locks.take(locked == null ? table : locked, Mode.valueOf(mode.replace(' ', '_')));
        return Result.NOTHING;
    }

    private void readWait() {
        if (tokens.accept("NOWAIT")) {
            session.waitSeconds = 0;
        } else if (tokens.accept("WAIT")) {
            session.waitSeconds = tokens.integer();
        }
    }

    private void readTarget(String action) {
        Name name = Name.read(tokens, null);
        if (!(scope.resolve(name.owner(), name.name()) instanceof Table table)) {
            throw Ora.NO_SUCH_TABLE.error(name.name());
        }
        target = table;
        session.requireTo(action, table);
        scope.use(table);
        partition = PartitionClause.optional(scope, table);
        targetAlias = new Sources(scope).alias(name.name());
        Ora.CHANGE_IN_READ_ONLY_TRANSACTION.raiseIf(session.isReadOnly);
        Ora.TABLE_IS_READ_ONLY.raiseIf(table.isReadOnly, table.name);
        Ora.CHANGE_OF_VIEW.raiseIf(table.view != null);
        for (Constraint constraint : table.constraints) {
            Ora.DISABLED_AND_VALIDATED.raiseIf(!constraint.isEnabled && constraint.isValidated,
                constraint.qualifiedName());
        }
    }

    private List<Column> insertedColumns() {
        if (!tokens.at("(") || tokens.at("( SELECT")) {
            return target.columns().stream().filter(column -> !column.isInvisible).toList();
        }
        return tokens.bracketedList(this::targetColumn);
    }

    private Column targetColumn() {
        String name = tokens.name();
        Column column = target.column(tokens.accept(".") ? tokens.name() : name);
        Ora.VIRTUAL_COLUMN_SET.raiseIf(column.isVirtual);
        Ora.IDENTITY_SET.raiseIf("ALWAYS".equals(column.identity));
        return column;
    }

    /** Oracle 19c takes one row of values and no more. */
    private String values(List<Column> columns) {
        List<Expression> values = tokens.bracketedList(expressions::value);
        for (int position = 0; position < Math.min(values.size(), columns.size()); position++) {
            requireAssignable(columns.get(position), values.get(position));
        }
        return "VALUES (" + Expressions.joined(values) + ")";
    }

    /** `joined` are the columns of a MERGE's ON clause. */
    private String assignments(List<Column> joined) {
        return String.join(", ", tokens.list(() -> {
            Column column = targetColumn();
            Ora.JOINED_COLUMN_SET.raiseIf(joined.contains(column), column.name);
            tokens.expect("=");
            Expression value = expressions.value();
            requireAssignable(column, value);
            return quoted(column.name) + " = " + value.sql();
        }));
    }

    private void requireAssignable(Column column, Expression value) {
        Kind given = value.kind();
        if (value.sql().matches("\\?\\d+")) {
            given = binds.kinds().get(Integer.parseInt(value.sql().substring(1)) - 1);
        }
        Kind wanted = column.type.kind();
        Expressions.requireNoDateFromText(wanted, Expression.value(value.sql(), given));
        Ora.LONG_BOUND_ELSEWHERE.raiseIf(given == Kind.LONG && wanted != Kind.CLOB);
        Ora.INCONSISTENT_TYPES.raiseIf(given == Kind.NUMBER && wanted.isDatetime(), given);
    }

    private String where() {
        String condition = tokens.accept("WHERE") ? expressions.condition() : "TRUE";
        return " WHERE (" + condition + ")"
            + (partition == null ? "" : " AND " + PartitionClause.condition(target.partitioning, partition));
    }

    /** After an error the earlier rows of an array stay, but a statement that must wait starts afresh. */
    private Result change(String sql) {
        tokens.expectEnd();
        session.locks.take(target, Mode.ROW_EXCLUSIVE);
        session.engine.run("SAVEPOINT BEFORE_STATEMENT");
        try {
            RowRules.during(session, target, partition, () -> result = execute(session.engine, sql));
        } catch (Blocked blocked) {
            session.engine.run("ROLLBACK TO SAVEPOINT BEFORE_STATEMENT");
            throw blocked;
        }
        return result;
    }

    private Result execute(Engine engine, String sql) {
        return Dictionary.showing(scope.dictionaryViews, session, () -> engine.run(sql, binds.rows()));
    }
}
