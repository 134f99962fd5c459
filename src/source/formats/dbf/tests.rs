use crate::source::formats::testing::writers::{dbf_of, gzip};
use crate::source::formats::testing::{Sample, damage};

const IN: Sample = Sample::named("in.dbf");
const FOX: u8 = 0x30;

fn trees() -> Vec<u8> {
    let fields = [("id", b'N', 2, 0), ("customer_name", b'C', 4, 0), ("note", b'M', 1, 0)];
    dbf_of(0x83, 0, &fields, &["  1 oak ", "* 2elm  ", "        ", "       7", "  3ash  "])
}

#[test]
fn each_type_has_its_faithful_text() {
    let moment = |milliseconds: u32| [2_460_395_u32.to_le_bytes(), milliseconds.to_le_bytes()].concat();
    for (kind, bytes, text) in [
        (b'N', b"12345678901234567.89".as_slice(), "12345678901234567.89"),
        (b'N', b"  -1,250", "-1.250"),
        (b'N', b"   .  ", ""),
        (b'N', b"***.**", "!is stars: the number was too wide for its field"),
        (b'F', b" 1 000", "!is `1 000`, which no field of the type `F` holds"),
        (b'C', b" a\0\0", " a"),
        (b'D', b"19980325", "1998-03-25"),
        (b'D', b"00000000", ""),
        (b'L', b"y", "true"),
        (b'L', b"?", ""),
        (b'I', &(-2_i32).to_le_bytes(), "-2"),
        (b'I', &32_i32.to_le_bytes(), "32"),
        (b'Y', &i64::MIN.to_le_bytes(), "-922337203685477.5808"),
        (b'B', &0.1_f64.to_le_bytes(), "0.1"),
        (b'T', &moment(35_999_999), "2024-03-25 10:00:00"),
        (b'T', &moment(250), "2024-03-25 00:00:00.250"),
        (b'T', &[0; 8], ""),
    ] {
        let file = dbf_of(
            FOX,
            3,
            &[("id", b'C', 1, 0), ("a", kind, bytes.len() as u8, 0)],
            &[[b" x", bytes].concat()],
        );
        assert_eq!(IN.read(&file, &["a"]).unwrap(), [text]);
    }
}

#[test]
fn hidden_flags_tell_null_from_zero_and_the_length_of_a_text() {
    let fields = [("a", b'I', 4, 2), ("b", b'V', 3, 2), ("c", b'N', 1, 2), ("_NullFlags", b'0', 1, 5)];
    let file =
        dbf_of(FOX, 3, &fields, &[b" \0\0\0\0xyz0\x00", b" \0\0\0\0x \x010\x03", b" \0\0\0\0  \x000\x0E"]);
    assert_eq!(IN.read(&file, &[]).unwrap(), ["0|xyz|0", "|x|0", "0||"]);
}

#[test]
fn deleted_and_blank_records_are_skipped_and_memos_and_cut_names_explained() {
    let found = Sample::named("in.dbf.gz").find(&gzip(&trees()), &["id", "customer_n"]).unwrap();
    assert_eq!((found.rows, found.lines), (vec!["1| oak".into(), "|".into(), "3|ash".into()], vec![1, 4, 5]));
    IN.refuses(&trees(), &["note"], "a memo, whose text is in another file, in the column `NOTE`");
    IN.refuses(&trees(), &["customer_name"], "`columns = { customer_name = \"CUSTOMER_N\" }`");
    assert_eq!(IN.header(&trees(), &[]).names, ["ID", "CUSTOMER_N"]);
}

#[test]
fn the_setting_or_the_header_gives_the_code_page() {
    let file = |mark| dbf_of(3, mark, &[("a", b'C', 1, 0)], &[b" \x9B"]);
    for (mark, settings, text) in [
        (1, "", "¢"),
        (2, "", "ø"),
        (0x65, "", "Ы"),
        (0, "encoding = 'CP850'", "ø"),
        (1, "encoding = 'cp1252'", "›"),
    ] {
        assert_eq!(IN.with(settings).read(&file(mark), &["a"]).unwrap(), [text]);
    }
    IN.refuses(&file(0), &["a"], "record 1, field `A` is not ASCII, and the file names no known code page; set the source's `encoding`");
    IN.with("encoding = 'utf-8'").refuses(&file(3), &["a"], "is not valid UTF-8");
}

#[test]
fn a_count_that_is_not_that_of_the_records_refuses() {
    let file = trees();
    let mut random = fastrand::Rng::with_seed(5);
    let counting = |count: u8| [&file[..4], &[count], &file[5..]].concat();
    IN.refuses(&counting(4), &["id"], "counts 4 records in its header, but has more");
    IN.refuses(&counting(6), &["id"], "but has only 5");
    (0..file.len() - 1).for_each(|length| IN.refuses(&file[..length], &["id"], "cut short"));
    for whole in [&file[..file.len() - 1], &[&file, b"old".as_slice()].concat()] {
        assert_eq!(IN.read(whole, &["id"]).unwrap().len(), 3);
    }
    assert!((0..500).filter(|_| IN.read(&damage(&file, &mut random), &[]).is_err()).count() > 20);
}
