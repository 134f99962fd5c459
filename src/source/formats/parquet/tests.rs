use parquet::basic::{Compression, Encoding};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{WriterProperties, WriterVersion};

use crate::source::formats::testing::writers::{self, Kind, parquet_of};
use crate::source::formats::testing::{Sample, damage};

const IN: Sample = Sample::named("in.parquet");

/// The cells of a file with one column.
fn cells(declaration: &str, values: &[&str]) -> Vec<String> {
    let rows: Vec<_> = values.iter().map(|value| vec![*value]).collect();
    IN.read(&parquet_of(&format!("optional {declaration};"), &rows, Default::default()), &["a"]).unwrap()
}

fn many(rows: usize, properties: WriterProperties) -> (Vec<u8>, Vec<String>) {
    let name = |id: usize| if id.is_multiple_of(3) { String::new() } else { format!("n{}", id % 50) };
    let rows: Vec<_> = (0..rows).map(|id| vec![id.to_string(), name(id)]).collect();
    let file = parquet_of("required int64 id; optional binary name (STRING);", &rows, properties);
    (file, rows.iter().map(|row| row.join("|")).collect())
}

#[test]
fn decimals_are_exact_in_every_physical_type() {
    for physical in ["int32", "int64", "binary", "fixed_len_byte_array(5)", "fixed_len_byte_array(32)"] {
        assert_eq!(
            cells(&format!("{physical} a (DECIMAL(9,3))"), &["123456789", "-5", "0", "-1000", "128"]),
            ["123456.789", "-0.005", "0.000", "-1.000", "0.128"],
            "{physical}"
        );
    }
    let widest = "-".to_owned() + &"9".repeat(38);
    assert_eq!(cells("fixed_len_byte_array(16) a (DECIMAL(38,0))", &[&widest]), [widest.as_str()]);
}

#[test]
fn an_int96_is_an_instant_unless_the_source_says_that_it_is_local() {
    let file = parquet_of("optional int96 a;", &[vec!["84600000000000"]], Default::default());
    let read = |settings| IN.with(settings).read(&file, &["a"]).unwrap().concat();
    assert_eq!(["", "int96 = 'local'"].map(read), ["1970-01-01 23:30:00Z", "1970-01-01 23:30:00"]);
}

#[test]
fn sparks_legacy_calendar_gives_the_days_that_were_written() {
    let read = |key: &str, value: &str, declaration: &str, stored: &[&str]| {
        let about = vec![KeyValue::new(format!("org.apache.spark.{key}"), value.to_owned())];
        let rows: Vec<_> = stored.iter().map(|value| vec![*value]).collect();
        let properties = WriterProperties::builder().set_key_value_metadata(Some(about)).build();
        IN.read(&parquet_of(&format!("optional {declaration};"), &rows, properties), &["a"]).unwrap()
    };
    let date = "int32 a (DATE)";
    let days = ["-171655", "-719164", "-141428", "-141427", "19807"];
    let written = ["1500-01-01", "0001-01-01", "1582-10-04", "1582-10-15", "2024-03-25"];
    assert_eq!(read("legacyDateTime", "", date, &days), written);
    assert_eq!(read("version", "2.4.8", date, &days), written);
    assert_eq!(read("version", "3.5.1", date, &days[..1]), ["1500-01-10"]);
    let times = read("legacyINT96", "", "int96 a", &["0", "-3000000000000000000"]);
    assert!(
        times[0] == "1970-01-01 00:00:00Z" && times[1].starts_with("!is a time before 1900"),
        "{times:?}"
    );
}

#[test]
fn every_other_type_has_its_faithful_text() {
    for (declaration, stored, text) in [
        ("int32 a (INTEGER(32,false))", "-1", "4294967295"),
        ("int64 a (UINT_64)", "-1", "18446744073709551615"),
        ("int32 a (INTEGER(8,true))", "-1", "-1"),
        ("boolean a", "false", "false"),
        ("float a", "0.1", "0.1"),
        ("float a", "16777216", "1.6777216e7"),
        ("double a", "1e-7", "0.0000001"),
        ("double a", "9007199254740991", "9007199254740991"),
        ("double a", "9007199254740993", "9.007199254740992e15"),
        ("double a", "NaN", "!is NaN, which is no number to store"),
        ("int32 a (DATE)", "19807", "2024-03-25"),
        ("int32 a (DATE)", "2932897", "!is a date outside the years 1 to 9999"),
        ("int32 a (TIME(MILLIS,true))", "3600500", "01:00:00.500"),
        ("int64 a (TIMESTAMP(MILLIS,false))", "-1", "1969-12-31 23:59:59.999"),
        ("int64 a (TIMESTAMP(MICROS,true))", "1711360800123456", "2024-03-25 10:00:00.123456Z"),
        ("int64 a (TIMESTAMP(NANOS,false))", "1711360800000000001", "2024-03-25 10:00:00.000000001"),
        ("int64 a (TIMESTAMP_MILLIS)", "1000", "1970-01-01 00:00:01Z"),
        ("int96 a", "253402300799999999000", "9999-12-31 23:59:59.999999Z"),
        ("int96 a", "-1000", "1969-12-31 23:59:59.999999Z"),
        ("fixed_len_byte_array(16) a (UUID)", "-255", "ffffffff-ffff-ffff-ffff-ffffffffff01"),
        ("binary a (STRING)", "\"é\u{1f}", "\"é\u{1f}"),
    ] {
        assert_eq!(cells(declaration, &[stored]), [text], "{declaration}");
    }
}

#[test]
fn numbers_take_the_decimal_mark_of_the_text_around_them() {
    let file = writers::parquet(&[("a", Kind::Decimal(3)), ("b", Kind::Double)], &[vec!["1.234", "5.678"]]);
    assert_eq!(IN.with("decimal = ','").read(&file, &["a", "b"]).unwrap(), ["1,234|5,678"]);
}

#[test]
fn rows_survive_batches_pages_groups_and_every_compression() {
    let gzip = Compression::GZIP(Default::default());
    let brotli = Compression::BROTLI(Default::default());
    let zstd = Compression::ZSTD(Default::default());
    for codec in [Compression::UNCOMPRESSED, Compression::SNAPPY, Compression::LZ4_RAW, gzip, brotli, zstd] {
        for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
            let properties = WriterProperties::builder()
                .set_compression(codec)
                .set_writer_version(version)
                .set_write_batch_size(300)
                .set_data_page_row_count_limit(300)
                .set_max_row_group_row_count(Some(2048));
            let (file, rows) = many(3500, properties.build());
            assert_eq!(IN.read(&file, &["id", "name"]).unwrap(), rows, "{codec}");
        }
    }
}

#[test]
fn only_wanted_columns_must_be_flat() {
    let schema = "optional int32 Id; optional binary photo; optional group home { optional int32 zip; } repeated int32 tags;";
    let file = parquet_of(schema, &[vec!["1", "7", "99", ""], vec!["", "7", "", ""]], Default::default());
    assert_eq!(IN.read(&file, &["home.zip", "ID"]).unwrap(), ["99|1", "|"]);
    assert_eq!(IN.header(&file, &["id"]).unread, ["photo", "home.zip", "tags"]);
    assert_eq!(IN.header(&file, &[]).names, ["Id", "home.zip"]);
    IN.refuses(&file, &["photo"], "binary data in the column `photo`");
    IN.refuses(&file, &["tags"], "lists or maps in the column `tags`");
    IN.refuses(&file, &["home"], "such as `home.zip`");
    IN.refuses(&file, &["cost"], "lacks the column `cost`");
}

#[test]
fn a_page_is_not_believed_about_its_size() {
    let (mut file, _) = many(10, WriterProperties::builder().set_compression(Compression::SNAPPY).build());
    file.splice(7..12, [0xFE, 0xFF, 0xFF, 0xFF, 0x0F]);
    IN.refuses(&file, &["id"], "limit of 250 times its size");
    let gzip = WriterProperties::builder().set_compression(Compression::GZIP(Default::default()));
    let (mut file, _) = many(5, gzip.build());
    file[7] -= 2;
    IN.refuses(&file, &["id"], "not of the size that it claims");
}

#[test]
fn a_cut_file_is_refused_and_a_damaged_one_never_panics() {
    let mut random = fastrand::Rng::with_seed(1);
    for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
        let properties = WriterProperties::builder()
            .set_writer_version(version)
            .set_dictionary_enabled(version == WriterVersion::PARQUET_1_0);
        let (file, _) = many(20, properties.build());
        (0..file.len()).step_by(7).for_each(|length| IN.refuses(&file[..length], &["id"], "cut short"));
        let read = (0..600).filter_map(|_| IN.read(&damage(&file, &mut random), &["id", "name"]).ok());
        assert!(read.inspect(|rows| assert_eq!(rows.len(), 20)).count() < 500);
    }
}

#[test]
fn sound_delta_encoded_text_is_read_in_pages_of_either_version() {
    for encoding in [Encoding::DELTA_LENGTH_BYTE_ARRAY, Encoding::DELTA_BYTE_ARRAY] {
        for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
            for rows in [1, 2, 130, 5000] {
                let properties = WriterProperties::builder()
                    .set_writer_version(version)
                    .set_dictionary_enabled(false)
                    .set_column_encoding("name".into(), encoding)
                    .set_data_page_row_count_limit(1500);
                let (file, expected) = many(rows, properties.build());
                assert_eq!(IN.read(&file, &["id", "name"]).unwrap(), expected, "{encoding} {version:?}");
            }
        }
    }
}
