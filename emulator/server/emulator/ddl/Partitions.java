package emulator.ddl;

import emulator.catalog.Index;
import emulator.catalog.Partition;
import emulator.catalog.Partitioning;
import emulator.catalog.Partitioning.Method;
import emulator.catalog.SchemaObject;
import emulator.catalog.Segment;
import emulator.catalog.Table;
import emulator.dml.PartitionClause;
import emulator.dml.Scope;
import emulator.engine.Literals;
import emulator.error.Ora;
import emulator.error.OraError;
import emulator.session.Locks.Mode;
import emulator.session.Session;
import emulator.syntax.Tokens;
import java.util.List;

/** Adds, splits, merges, drops and changes the partitions of one table. */
final class Partitions {
    private final Session session;
    private final Tokens tokens;
    private final Table table;
    private final Scope scope;

    Partitions(Session session, Tokens tokens, Table table) {
        this.session = session;
        this.tokens = tokens;
        this.table = table;
        scope = new Scope(session, tokens);
    }

    /** The partition that the statement names next, once no other session is changing it. */
    Partition chosen() {
        Partition partition = PartitionClause.read(scope, table);
        session.locks.requireFree(partition, Mode.EXCLUSIVE);
        return partition;
    }

    void add() {
        Partitioning partitioning = PartitionClause.partitioningOf(table);
        Ora.ADD_TO_INTERVALS.raiseIf(partitioning.interval != null);
        Partition partition = new PartitioningClause(session, tokens, table).description(partitioning, table.segment);
        PartitioningClause.requireToFollow(partitioning, partitioning.partitions, partition);
        partitioning.complete(partition);
        partitioning.partitions.add(partition);
    }

    /** A split that leaves rows on both sides copies them, and so spoils indexes unless told not to. Source: SPLIT. */
    void split() {
        Partitioning partitioning = PartitionClause.partitioningOf(table);
        Partition upper = chosen();
        if (partitioning.method != Method.RANGE || upper.isInterval) {
            throw OraError.unknown("the split of a list, a hash or an interval partition");
        }
        tokens.expect("AT");
        Object bound = tokens.bracketed(() -> PartitionClause.key(scope, partitioning.key.get(0)));
        Object start = partitioning.start(upper);
        Ora.BAD_SPLIT.raiseIf(Partitioning.compare(bound, upper.bound()) >= 0
            || start != null && Partitioning.compare(bound, start) <= 0);
        tokens.expect("INTO ( PARTITION");
        Partition lower = new Partition(tokens.name(), List.of(bound), upper.segment.child());
        SegmentClause.read(tokens, session.catalog, lower.segment);
        tokens.expect(", PARTITION");
        String upperName = tokens.name();
        tokens.expect(")");
        boolean updatesLocal = tokens.at("UPDATE INDEXES");
        boolean updatesGlobal = updatesGlobalIndexes();
        Ora.PARTITION_NAME_IN_USE.raiseIf(lower.name.equals(upperName) || partitioning.partitions.stream()
            .anyMatch(other -> other != upper && List.of(lower.name, upperName).contains(other.name)));

        upper.name = upperName;
        for (Partition subpartition : upper.subpartitions) {
            lower.subpartitions.add(new Partition("SYS_SUBP" + SchemaObject.newId(), subpartition.values,
                subpartition.segment.child()));
        }
        partitioning.complete(lower);
        for (Index index : localIndexes()) {
            for (int position = 0; position < lower.segments().size(); position++) {
                lower.segments().get(position).partOf(index).tablespace =
                    upper.segments().get(position).partOf(index).tablespace;
            }
        }
        partitioning.partitions.add(partitioning.partitions.indexOf(upper), lower);
        if (hasRows(lower) && hasRows(upper)) {
            upper.segment.isStale = true;
            upper.segments().stream().filter(segment -> segment.dataObjectId != null).forEach(Segment::allocated);
            setLocalIndexes(lower, updatesLocal);
            setLocalIndexes(upper, updatesLocal);
            spoilGlobalIndexesUnless(updatesGlobal);
        }
    }

    /** A merge writes a new segment, and so spoils indexes unless told not to. Source: MERGE_PARTITIONS. */
    void merge() {
        Partitioning partitioning = PartitionClause.partitioningOf(table);
        Partition lowest = chosen();
        tokens.expect("TO");
        Partition highest = chosen();
        int first = partitioning.partitions.indexOf(lowest);
        int last = partitioning.partitions.indexOf(highest);
        if (partitioning.method != Method.RANGE || highest.isInterval || !highest.subpartitions.isEmpty()
            || first >= last) {
            throw OraError.unknown("the merge of anything but plain ranges in rising order");
        }
        tokens.expect("INTO PARTITION");
        String name = tokens.name();
        boolean updatesLocal = tokens.at("UPDATE INDEXES");
        boolean updatesGlobal = updatesGlobalIndexes();
        Ora.PARTITION_NAME_IN_USE.raiseIf(
            partitioning.partitions.stream().anyMatch(other -> other != highest && other.name.equals(name)));

        partitioning.partitions.subList(first, last).clear();
        highest.name = name;
        highest.segment.statistics = null;
        highest.segment.isStale = true;
        table.segment.isStale = true;
        if (hasRows(highest)) {
            highest.segment.allocated();
            setLocalIndexes(highest, updatesLocal);
            spoilGlobalIndexesUnless(updatesGlobal);
        }
    }

    /** DROP PARTITION and TRUNCATE PARTITION. Source: DROP_PARTITION. */
    void empty(boolean isDropped) {
        Partitioning partitioning = PartitionClause.partitioningOf(table);
        Partition partition = chosen();
        boolean updatesGlobal = updatesGlobalIndexes();
        Ora.TABLE_IS_READ_ONLY.raiseIf(table.isReadOnly, table.name);
        Ora.ONLY_PARTITION.raiseIf(isDropped && partitioning.partitions.size() == 1);
        List<Partition> ranges = partitioning.partitions.stream().filter(other -> !other.isInterval).toList();
        boolean isLastRange = partitioning.interval != null && ranges.get(ranges.size() - 1) == partition;
        Ora.LAST_RANGE.raiseIf(isDropped && isLastRange);
        if (hasRows(partition)) {
            requireNoEnabledReferences(session, table);
            spoilGlobalIndexesUnless(updatesGlobal);
        }
        String rows = PartitionClause.rows(table, partition);
        new Storage(session).moveRows(() -> session.engine.run("DELETE FROM " + rows));
        table.segment.isStale = true;
        partition.segment.isStale = true;
        if (isDropped) {
            partitioning.partitions.remove(partition);
        }
    }

    static void requireNoEnabledReferences(Session session, Table table) {
        Ora.ENABLED_REFERENCES.raiseIf(session.catalog.referencesTo(table).stream().anyMatch(key -> key.isEnabled));
    }

    void modify() {
        Partition partition = chosen();
        if (tokens.accept("REBUILD UNUSABLE LOCAL INDEXES")) {
            Ora.REBUILD_OF_COMPOSITE.raiseIf(!partition.subpartitions.isEmpty());
            setLocalIndexes(partition, true);
        } else {
            SegmentClause.read(tokens, session.catalog, partition.segment);
        }
    }

    void modifySubpartition() {
        String name = tokens.name();
        tokens.expect("REBUILD UNUSABLE LOCAL INDEXES");
        setLocalIndexes(PartitionClause.partitioningOf(table).subpartition(name), true);
    }

    /** A move writes a new segment, which leaves the indexes on it unusable. Source: MOVE. */
    void move() {
        boolean isOfPartition = tokens.accept("PARTITION");
        if (!isOfPartition && table.partitioning != null) {
            throw OraError.unknown("the error for moving a partitioned table as a whole");
        }
        Segment segment = isOfPartition ? chosen().segment : table.segment;
        SegmentClause.read(tokens, session.catalog, segment).allocated();
        table.indexes.forEach(index -> index.partFor(segment).isUsable = false);
    }

    /** MODIFY PARTITION BY. An index that the statement does not name becomes local only if it is a bitmap. */
    void repartition() {
        Partitioning partitioning = new PartitioningClause(session, tokens, table).read();
        tokens.accept("ONLINE");
        List<String> local = !tokens.accept("UPDATE INDEXES") ? List.of() : tokens.bracketedList(() -> {
            String name = tokens.name();
            tokens.expect("LOCAL");
            return name;
        });
        tokens.expectEnd();
        List<Index> becomingLocal = table.indexes.stream()
            .filter(index -> index.isBitmap || index.isLocal || local.contains(index.name.name())).toList();
        becomingLocal.forEach(index -> Indexes.requireToSuit(index, partitioning, true));
        String keys = "SELECT DISTINCT " + Literals.names(partitioning.key) + " FROM " + table.inEngine();
        for (Object[] row : session.engine.run(keys).rows()) {
            Ora.NO_PARTITION_FOR_KEY.raiseIf(partitioning.makeHolding(row[0], table.segment) == null);
        }
        table.partitioning = partitioning;
        table.segment.dataObjectId = null;
        becomingLocal.forEach(index -> index.isLocal = true);
        new Storage(session).update(table);
    }

    /** Reads the statement's last clause. */
    boolean updatesGlobalIndexes() {
        boolean updates = tokens.acceptAny("UPDATE INDEXES", "UPDATE GLOBAL INDEXES") != null;
        tokens.expectEnd();
        return updates;
    }

    void spoilGlobalIndexesUnless(boolean areUpdated) {
        table.indexes.stream().filter(index -> !index.isLocal).forEach(index -> index.whole.isUsable &= areUpdated);
    }

    void setLocalIndexes(Partition partition, boolean areUsable) {
        for (Index index : localIndexes()) {
            partition.segments().forEach(segment -> segment.partOf(index).isUsable = areUsable);
        }
    }

    List<Index> localIndexes() {
        return table.indexes.stream().filter(index -> index.isLocal).toList();
    }

    private boolean hasRows(Partition partition) {
        return session.engine.hasRows(PartitionClause.rows(table, partition));
    }
}
