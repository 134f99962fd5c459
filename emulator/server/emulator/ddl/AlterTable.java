package emulator.ddl;

import emulator.catalog.Constraint;
import emulator.catalog.Name;
import emulator.catalog.SchemaObject;
import emulator.catalog.Table;
import emulator.ddl.ConstraintClause.State;
import emulator.error.Ora;
import emulator.error.OraError;
import emulator.session.Locks.Mode;
import emulator.session.Session;
import emulator.syntax.Tokens;
import java.util.function.Supplier;

/** ALTER TABLE, which takes one clause at a time here. */
final class AlterTable {
    private final Session session;
    private final Tokens tokens;
    private final Table table;

    AlterTable(Session session, Tokens tokens) {
        this.session = session;
        this.tokens = tokens;
        table = session.catalog.table(Name.read(tokens, session.schema));
        session.requireTo("ALTER", table);
    }

    void run() {
        if (changePartition()) {
            return;
        }
        session.locks.requireFree(table, Mode.EXCLUSIVE);
        if (!changeConstraint() && !changeProperty() && !changeColumn()) {
            throw OraError.unknown("ALTER TABLE with " + tokens.takeRest());
        }
    }

    /** These lock only the partition that they change. Source: EXCHANGE_LOCKS. */
    private boolean changePartition() {
        String clause = tokens.at("MODIFY PARTITION BY") ? null : tokens.acceptAny("EXCHANGE PARTITION",
            "ADD PARTITION", "SPLIT PARTITION", "DROP PARTITION", "TRUNCATE PARTITION", "MODIFY PARTITION",
            "MODIFY SUBPARTITION", "MERGE PARTITIONS");
        if (clause == null) {
            return false;
        }
        session.locks.requireFree(table, Mode.ROW_EXCLUSIVE);
        Partitions partitions = new Partitions(session, tokens, table);
        switch (clause) {
            case "EXCHANGE PARTITION" -> new Exchange(session, tokens, table).run();
            case "ADD PARTITION" -> partitions.add();
            case "SPLIT PARTITION" -> partitions.split();
            case "MERGE PARTITIONS" -> partitions.merge();
            case "MODIFY PARTITION" -> partitions.modify();
            case "MODIFY SUBPARTITION" -> partitions.modifySubpartition();
            default -> partitions.empty(clause.startsWith("DROP"));
        }
        return true;
    }

    private boolean changeConstraint() {
        Constraints constraints = new Constraints(session, table);
        int start = tokens.position();
        if (tokens.accept("ADD") && ConstraintClause.comesNext(tokens)) {
            ConstraintClause clause = ConstraintClause.read(tokens, session.schema, null);
            tokens.expectEnd();
            constraints.add(clause);
            return true;
        }
        tokens.seek(start);
        if (tokens.accept("DROP CONSTRAINT")) {
            constraints.drop(constraints.named(tokens.name()), tokens.accept("KEEP INDEX"));
        } else if (tokens.accept("MODIFY CONSTRAINT")) {
            constraints.change(constraints.named(tokens.name()), State.read(tokens), false);
        } else if (tokens.accept("RENAME CONSTRAINT")) {
            Constraint constraint = constraints.named(tokens.name());
            tokens.expect("TO");
            constraints.rename(constraint, tokens.name());
        } else if ((tokens.at("ENABLE") || tokens.at("DISABLE")) && !tokens.peek(1).is("ROW")) {
            State state = State.read(tokens);
            tokens.expect("CONSTRAINT");
            constraints.change(constraints.named(tokens.name()), state, tokens.accept("KEEP INDEX"));
        } else {
            return false;
        }
        return true;
    }

    private boolean changeProperty() {
        String clause = tokens.acceptAny("RENAME TO", "READ ONLY", "READ WRITE", "ENABLE ROW MOVEMENT",
            "DISABLE ROW MOVEMENT", "MODIFY PARTITION BY", "MODIFY DEFAULT ATTRIBUTES", "ADD SUPPLEMENTAL LOG DATA",
            "DROP UNUSED COLUMNS", "MOVE");
        if (clause == null) {
            return false;
        }
        switch (clause) {
            case "RENAME TO" -> {
                Name name = new Name(table.name.owner(), tokens.name());
                session.catalog.requireFree(name);
                session.catalog.remove(table);
                table.name = name;
                session.catalog.add(table);
            }
            case "READ ONLY", "READ WRITE" -> {
                boolean isReadOnly = clause.endsWith("ONLY");
                if (table.isReadOnly == isReadOnly) {
                    throw OraError.unknown("the error for a table that is " + clause + " already");
                }
                table.isReadOnly = isReadOnly;
            }
            case "MODIFY PARTITION BY" -> new Partitions(session, tokens, table).repartition();
            case "MOVE" -> new Partitions(session, tokens, table).move();
            case "MODIFY DEFAULT ATTRIBUTES" -> SegmentClause.read(tokens, session.catalog, table.segment);
            case "ADD SUPPLEMENTAL LOG DATA" -> {
                String columns = tokens.bracketed(() -> tokens.expect("ALL", "PRIMARY KEY"));
                tokens.expect("COLUMNS");
                table.logGroups.put("SYS_C00" + SchemaObject.newId(),
                    columns.equals("ALL") ? "ALL COLUMN LOGGING" : "PRIMARY KEY LOGGING");
            }
            case "DROP UNUSED COLUMNS" -> table.allColumns.removeIf(column -> column.isUnused);
            default -> table.hasRowMovement = clause.startsWith("ENABLE");
        }
        return true;
    }

    private boolean changeColumn() {
        String clause = tokens.acceptAny("ADD", "MODIFY", "RENAME COLUMN", "DROP COLUMN", "DROP", "SET UNUSED COLUMN",
            "SET UNUSED");
        if (clause == null) {
            return false;
        }
        Ora.TABLE_IS_READ_ONLY.raiseIf(table.isReadOnly, table.name);
        Columns columns = new Columns(session, tokens, table);
        switch (clause) {
            case "ADD" -> oneOrBracketed(columns::add);
            case "MODIFY" -> oneOrBracketed(columns::modify);
            case "RENAME COLUMN" -> columns.rename();
            case "DROP", "SET UNUSED" -> tokens.bracketedList(() -> columns.drop(clause.startsWith("SET")));
            default -> columns.drop(clause.startsWith("SET"));
        }
        return true;
    }

    private void oneOrBracketed(Supplier<?> change) {
        if (tokens.at("(")) {
            tokens.bracketedList(change);
        } else {
            change.get();
        }
    }
}
