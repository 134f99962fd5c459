//! What holds for every format.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use chrono::NaiveDate;

use super::testing::writers::{self, Columns, Kind, gzip, zstd};
use super::testing::{Sample, damage};
use crate::error::Result;
use crate::model::{Selection, Warehouse};
use crate::source::estimate;
use crate::source::header::Header;
use crate::source::sink::Sink;

const COLUMNS: Columns = &[("id", Kind::Int), ("name", Kind::Text)];
const WANTED: &[&str] = &["id", "name"];
const CSV: &[u8] = b"id,name\n1,oak\n2,elm\n";

fn in_each_format(rows: usize) -> Vec<(&'static str, Vec<u8>)> {
    let ids: Vec<_> = (0..rows).map(|id| [id.to_string(), format!("tree number {id}")]).collect();
    let rows: Vec<_> = ids.iter().map(|[id, name]| vec![&**id, name]).collect();
    let csv = rows.iter().fold("id,name\n".to_owned(), |text, row| text + &row.join(",") + "\n");
    let one_line: Vec<_> = writers::xml(COLUMNS, &rows).into_iter().filter(|byte| *byte != b'\n').collect();
    vec![
        ("in.csv.gz", gzip(csv.as_bytes())),
        ("in.jsonl.zst", zstd(&writers::json_lines(COLUMNS, &rows))),
        ("in.xml.gz", gzip(&one_line)),
        ("in.dbf", writers::dbf(COLUMNS, &rows)),
        ("in.xlsx", writers::xlsx(COLUMNS, &rows)),
        // As pandas names one that is compressed inside.
        ("in.parquet.gzip", writers::parquet(COLUMNS, &rows)),
    ]
}

#[test]
fn an_archive_may_have_many_members_and_any_name() {
    for (name, pack) in [("gzip", gzip as fn(&[u8]) -> Vec<u8>), ("zstd", zstd)] {
        let archive = [pack(&CSV[..10]), pack(&CSV[10..])].concat();
        assert_eq!(
            Sample::named(&format!("in.CSV.{name}")).read(&archive, WANTED).unwrap(),
            ["1|oak", "2|elm"]
        );
        let stated = format!("compression = '{name}'");
        assert_eq!(Sample::named("in").with(&stated).read(&archive, WANTED).unwrap(), ["1|oak", "2|elm"]);
        Sample::named("in").with(&stated).refuses(CSV, WANTED, "`compression`");
    }
}

#[test]
fn a_cut_or_damaged_archive_is_never_misread() {
    let mut random = fastrand::Rng::with_seed(6);
    for (sample, archive) in [(Sample::named("in.gz"), gzip(CSV)), (Sample::named("in.zst"), zstd(CSV))] {
        (0..archive.len()).for_each(|length| sample.refuses(&archive[..length], WANTED, "cut short"));
        for rows in (0..300).filter_map(|_| sample.read(&damage(&archive, &mut random), WANTED).ok()) {
            assert_eq!(rows, ["1|oak", "2|elm"]);
        }
    }
    // Only the checksum is missing.
    for (name, archive) in in_each_format(2).into_iter().take(3) {
        Sample::named(name).refuses(&archive[..archive.len() - 1], WANTED, "archive is cut short");
    }
}

/// Stands for a sender that has not finished.
struct Meddler(PathBuf);

impl Sink for Meddler {
    fn start(&mut self, _: Header) -> Result<()> {
        File::options().append(true).open(&self.0).and_then(|mut file| file.write_all(b"\n")).unwrap();
        Ok(())
    }

    fn add(&mut self, _: u64, _: &str) -> Result<()> {
        Ok(())
    }
}

#[test]
fn a_file_that_changes_while_it_is_read_is_refused() {
    for (name, bytes) in in_each_format(2) {
        assert_eq!(Sample::named(name).read(&bytes, WANTED).unwrap(), ["0|tree number 0", "1|tree number 1"]);
        let refusal = Sample::named(name).send(&bytes, WANTED, |path| Meddler(path.into())).err();
        assert!(refusal.is_some_and(|refusal| refusal.contains("changed while it was read")), "{name}");
    }
}

#[test]
fn an_estimate_is_near_the_rows_and_not_far_below_the_text() {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in in_each_format(2000) {
        fs::write(folder.path().join(name), bytes).unwrap();
        let text = format!(
            "[dimension.d]\nsource = {{ path = '{name}' }}\nkey = ['id']\nsurrogate_key = 'sk'\nscd = 1\n\
             columns = {{ id = 'int', name = 'varchar(20)' }}"
        );
        let warehouse =
            Warehouse::parse(&folder.path().join("w.toml"), &text, &Selection::default()).unwrap();
        let size = estimate(&warehouse.dimensions[0].source, NaiveDate::default(), None).unwrap();
        assert!(
            (1900..4000).contains(&size.rows) && (40_000..200_000).contains(&size.bytes),
            "{name}: {size:?}"
        );
    }
}
