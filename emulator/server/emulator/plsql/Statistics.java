package emulator.plsql;

import emulator.catalog.Partition;
import emulator.catalog.Partitioning;
import emulator.catalog.Segment;
import emulator.catalog.Table;
import emulator.dml.PartitionClause;
import emulator.error.Ora;
import emulator.error.OraError;
import emulator.session.Session;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.Map;

/** DBMS_STATS. It counts rows, and keeps track of which partitions a gather has to read. Source: PACKAGES. */
final class Statistics {
    private static final Map<String, String> DEFAULTS = Map.of("INCREMENTAL", "FALSE", "INCREMENTAL_LEVEL", "PARTITION",
        "PUBLISH", "TRUE", "ESTIMATE_PERCENT", "DBMS_STATS.AUTO_SAMPLE_SIZE", "GRANULARITY", "AUTO",
        "METHOD_OPT", "FOR ALL COLUMNS SIZE AUTO", "INCREMENTAL_STALENESS", "ALLOW_MIXED_FORMAT");

    private final Session session;

    Statistics(Session session) {
        this.session = session;
    }

    Table table(Arguments arguments) {
        if (session.catalog.find(arguments.table()) instanceof Table table
            && (table.name.owner().equals(session.user.name()) || session.user.privileges().contains("ANALYZE ANY"))) {
            return table;
        }
        throw Ora.CANNOT_ANALYZE.error(arguments.table());
    }

    /** Reading a preference takes no privilege, and a table that does not exist has the global one. */
    String preference(Arguments arguments) {
        String name = known(arguments.text("PNAME"));
        return session.catalog.find(arguments.table()) instanceof Table table ? preference(table, name)
            : DEFAULTS.get(name);
    }

    void setPreference(Arguments arguments) {
        table(arguments).statisticsPreferences.put(known(arguments.text("PNAME")), arguments.text("PVALUE"));
    }

    private static String known(String preference) {
        if (!DEFAULTS.containsKey(preference)) {
            throw OraError.unknown("the preference " + preference);
        }
        return preference;
    }

    private static String preference(Table table, String name) {
        return table.statisticsPreferences.getOrDefault(name, DEFAULTS.get(name));
    }

    private static boolean isIncremental(Table table) {
        return preference(table, "INCREMENTAL").equals("TRUE") && preference(table, "PUBLISH").equals("TRUE")
            && preference(table, "GRANULARITY").equals("AUTO")
            && preference(table, "ESTIMATE_PERCENT").equals(DEFAULTS.get("ESTIMATE_PERCENT"));
    }

    /** In incremental mode a partition is read only if it has changed or has no synopsis. */
    void gather(Arguments arguments) {
        Table table = table(arguments);
        session.commit();
        Ora.STATISTICS_LOCKED.raiseIf(table.hasLockedStatistics);
        boolean isIncremental = isIncremental(table);
        if (arguments.value("PARTNAME") != null) {
            read(table, PartitionClause.partitioningOf(table).named(arguments.identifier("PARTNAME")), isIncremental);
            if ("PARTITION".equals(arguments.value("GRANULARITY"))) {
                return;
            }
        }
        for (Partition partition : table.partitions()) {
            Segment segment = partition.segment;
            if (!isIncremental || segment.isStale || segment.statistics == null || !segment.statistics.hasSynopsis()) {
                read(table, partition, isIncremental);
            }
        }
        boolean hasSynopsis = isIncremental && preference(table, "INCREMENTAL_LEVEL").equals("TABLE");
        record(table.segment, session.engine.count(table.inEngine()), hasSynopsis);
    }

    private void read(Table table, Partition partition, boolean withSynopsis) {
        if (table.partitioning.method != Partitioning.Method.HASH) {
            record(partition.segment, session.engine.count(PartitionClause.rows(table, partition)), withSynopsis);
        }
    }

    private static void record(Segment segment, long rows, boolean hasSynopsis) {
        LocalDateTime now = LocalDateTime.now(ZoneOffset.UTC).truncatedTo(ChronoUnit.SECONDS);
        segment.statistics = new Segment.Statistics(rows, now, hasSynopsis);
        segment.isStale = false;
    }
}
