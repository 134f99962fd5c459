//! Spark's legacy calendar, which is the Julian one before 1582-10-15.

use chrono::NaiveDate;
use parquet::file::metadata::FileMetaData;

/// The day 1582-10-15, in days since 1970.
const GREGORIAN_FROM: i64 = -141_427;
/// The start of 1900-01-01, in seconds since 1970. Earlier legacy times also follow the writer's old rules for its
/// zone.
pub const SURE_TIMES_FROM: i64 = -2_208_988_800;

/// Whether the file uses the legacy calendar. Spark wrote that before version 3, and says so where it still does.
pub fn is_legacy(file: &FileMetaData, is_int96: bool) -> bool {
    let entries = file.key_value_metadata().map(Vec::as_slice).unwrap_or_default();
    let value = |key: &str| {
        entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_deref().unwrap_or_default())
    };
    let version = value("org.apache.spark.version").unwrap_or_default();
    let is_old =
        version.starts_with("1.") || version.starts_with("2.") || is_int96 && version.starts_with("3.0.");
    is_old
        || value(if is_int96 { "org.apache.spark.legacyINT96" } else { "org.apache.spark.legacyDateTime" })
            .is_some()
}

/// The day that has the same year, month and day as the legacy one. Returns `None` for a leap day that only that
/// calendar has.
pub fn modern_day(days: i64) -> Option<NaiveDate> {
    if days >= GREGORIAN_FROM {
        return NaiveDate::from_epoch_days(days.try_into().ok()?);
    }
    // Days are counted from the Julian 1 March of the year 0, so that a leap day ends its year.
    let since_march = days + 719_470;
    let year = (4 * since_march + 3).div_euclid(1461);
    let day_of_year = since_march - (1461 * year).div_euclid(4);
    let month = (5 * day_of_year + 2) / 153;
    let day = day_of_year - (153 * month + 2) / 5 + 1;
    NaiveDate::from_ymd_opt((year + month / 10).try_into().ok()?, ((month + 2) % 12 + 1) as u32, day as u32)
}
