//! The keys of dimensions, facts, aggregates, staging inputs and maps.

use super::column::{CheckKeys, Codes, ColumnKeys, DimensionColumnKeys, FactColumn, Indexes};
use super::source::{DimensionSourceKeys, FactSourceKeys, InputKeys, OrderByKey, PerSourceKeys, SourceList};
use super::values::{BusinessDay, InputName};
use crate::model::document::{Items, Named, Number, OrTable, Scalar, choices, keys};
use crate::model::{Age, ColumnType, Period};

keys! {
    pub struct SequenceKeys as "sequence" {
        optional {
            /// The tables that its query reads where flatload cannot see that, as behind a view.
            after: Items<String>,
            /// SQL statements to run once a day is published. :from is that day, and :to the next.
            after_load: Items<String>,
        }
    }
}

// No key of a dimension is required here, since one with a `calendar` needs no other.
keys! {
    pub struct DimensionKeys as "dimension" {
        include { order: OrderByKey, sequence: SequenceKeys }
        optional {
            /// Where its rows come from: files or a query, or a list of such.
            source: SourceList<DimensionSourceKeys>,
            /// Makes a row for each day, in place of a source.
            calendar: CalendarKeys,
            /// The columns of the natural key.
            key: Items<String>,
            /// The name of the key that flatload adds.
            surrogate_key: OrTable<String, SurrogateKeyKeys>,
            /// 1 overwrites a changed member, and 2 keeps its versions.
            scd: DimensionScd,
            /// The columns that say when a version is valid.
            versions: VersionsKeys,
            /// The period of one partition of closed versions. Without it they share a few wide ones, which keeps joins quick.
            partition: Period,
            /// Its columns by name, each a type or a table with one.
            columns: Named<OrTable<ColumnType, DimensionColumnKeys>>,
            /// Rules for each row.
            checks: Items<CheckKeys>,
            /// The name of a view of the members as they are now.
            current_view: String,
            /// How long its rows are kept.
            retention: OrTable<Age, RetentionKeys>,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DimensionScd {
    Type1,
    Type2,
}

choices!(DimensionScd, [("1", DimensionScd::Type1), ("2", DimensionScd::Type2)]);

keys! {
    pub struct FactKeys as "fact" {
        include { order: OrderByKey, sequence: SequenceKeys }
        required {
            /// Its columns by name, each a type, a table with one, or a lookup.
            columns: Named<FactColumn> = "{ sale_date = \"date\" }",
            /// The column that gives a row its business day.
            date: String = "\"sale_date\"",
            /// Where its rows come from: files or a query, or a list of such.
            source: SourceList<FactSourceKeys> = "{ path = \"folder/{date}.csv\" }",
        }
        optional {
            /// The period of one partition.
            partition: Period,
            /// The columns that are unique within a day.
            key: Items<String>,
            /// The indexes, each a list of columns.
            indexes: Indexes,
            /// Rules for each row.
            checks: Items<CheckKeys>,
            /// How long its rows are kept.
            retention: OrTable<Age, RetentionKeys>,
        }
    }
}

keys! {
    pub struct AggregateKeys as "aggregate" {
        include { sequence: SequenceKeys }
        required {
            /// The fact or the aggregate that it sums up.
            from: String = "\"fact_sales\"",
            /// Its measures by name, such as revenue = "sum(amount)".
            measures: Named<String> = "{ revenue = \"sum(amount)\" }",
        }
        optional {
            /// Columns of the fact, or attributes such as customer_sk.city.
            group_by: Items<String>,
            /// The days that one row covers.
            period: Period,
            /// How long its rows are kept.
            retention: OrTable<Age, RetentionKeys>,
        }
    }
}

keys! {
    pub struct StagingKeys as "staging" {
        include { order: OrderByKey, sequence: SequenceKeys }
        required {
            /// Its columns by name, each a type or a table with one.
            columns: Named<OrTable<ColumnType, ColumnKeys>> = "{ order_id = \"bigint\" }",
            /// Where its rows come from: files or a query, or a list of such.
            source: SourceList<PerSourceKeys> = "{ path = \"folder/{date}.csv\" }",
        }
        optional {
            /// The columns that are unique.
            key: Items<String>,
            /// The indexes, each a list of columns.
            indexes: Indexes,
        }
    }
}

keys! {
    pub struct MapKeys as "map" {
        optional {
            /// The codes with their values, in place of a source.
            codes: Codes,
            /// Where its rows come from: files or a query, or a list of such.
            source: SourceList<InputKeys>,
            /// The source's columns that hold the code.
            from: Items<InputName>,
            /// The source's column that holds the value.
            to: InputName,
        }
    }
}

keys! {
    pub struct RetentionKeys as "retention" {
        required {
            /// Such as "13 months".
            keep: Age = "\"13 months\"",
        }
        optional {
            /// Whether expired partitions become tables of their own, and are not dropped.
            archive: bool,
        }
    }
}

keys! {
    pub struct SurrogateKeyKeys as "surrogate_key" {
        required {
            /// The column's name.
            name: String = "\"store_sk\"",
        }
        optional {
            /// A formula that computes it from the natural key.
            value: String,
            /// The sequence to draw it from.
            sequence: String,
        }
    }
}

keys! {
    pub struct CalendarKeys as "calendar" {
        required {
            /// The first day.
            from: BusinessDay = "2020-01-01",
            /// The last day.
            to: BusinessDay = "2035-12-31",
        }
        optional {
            /// The first month of the fiscal year.
            fiscal_year_starts: Number<1, 12>,
            /// Which calendar year gives a fiscal year its number.
            fiscal_year_named_by: YearNaming,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum YearNaming {
    Start,
    End,
}

choices!(YearNaming, [("start", YearNaming::Start), ("end", YearNaming::End)]);

keys! {
    pub struct VersionsKeys as "versions" {
        optional {
            /// The column of a version's start.
            from: String,
            /// The column of a version's end.
            to: String,
            /// The type of those two.
            r#type: VersionType,
            /// Whether a version is still valid at its end.
            end: VersionEnd,
            /// The end of a current version: a far day, or "null".
            open: Scalar,
            /// A column that marks the current version.
            current: CurrentFlagKeys,
        }
    }
}

#[derive(Clone, Copy)]
pub struct VersionType(pub ColumnType);

choices!(
    VersionType,
    [
        ("date", VersionType(ColumnType::Date)),
        ("timestamp", VersionType(ColumnType::Timestamp)),
        ("yyyymmdd", VersionType(ColumnType::DayNumber)),
    ]
);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VersionEnd {
    Exclusive,
    Inclusive,
}

choices!(VersionEnd, [("exclusive", VersionEnd::Exclusive), ("inclusive", VersionEnd::Inclusive)]);

keys! {
    pub struct CurrentFlagKeys as "current_flag" {
        required {
            /// Its name.
            column: String = "\"is_current\"",
        }
        optional {
            /// Its type.
            r#type: ColumnType,
            /// Its value in a current version.
            yes: Scalar,
            /// Its value in a closed version.
            no: Scalar,
        }
    }
}
