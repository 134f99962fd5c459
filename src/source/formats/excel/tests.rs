use rust_xlsxwriter::{Format, Workbook};

use crate::source::formats::testing::writers::{self, Kind, with_part};
use crate::source::formats::testing::{Sample, damage};

const IN: Sample = Sample::named("in.xlsx");

/// Sheets of text, with `|` between the cells.
fn book(sheets: &[(&str, &str)]) -> Vec<u8> {
    let mut book = Workbook::new();
    for (name, rows) in sheets {
        let rows = rows.lines().map(|row| row.split('|'));
        book.add_worksheet().set_name(*name).unwrap().write_row_matrix(0, 0, rows).unwrap();
    }
    book.save_to_buffer().unwrap()
}

/// Under the header `a`. Style 1 is a date's.
fn with_rows(rows: &str) -> Vec<u8> {
    let sheet = format!(
        "<worksheet><dimension ref='A1:XFD1048576'/><sheetData><row><c t='s'><v>0</v></c></row>{rows}</sheetData></worksheet>"
    );
    with_part(
        &writers::xlsx(&[("a", Kind::Date)], &[vec!["2024-03-25"]]),
        "xl/worksheets/sheet1.xml",
        sheet.as_bytes(),
    )
}

#[test]
fn a_cell_is_what_excel_shows_in_full() {
    let cases = [
        ("><v>0.30000000000000004</v>", "0.3"),
        ("><v>1234.5599999999999</v>", "1234.56"),
        ("><v>1E-7</v>", "0.0000001"),
        ("><v>-0</v>", "0"),
        ("><v>999999999999999</v>", "999999999999999"),
        ("><v>4111111111111110</v>", "!is 4.11111111111111e15, past the 15 digits"),
        ("t='b'><v>1</v>", "true"),
        ("t='e'><f>1/0</f><v>#DIV/0!</v>", "!is the error #DIV/0!"),
        ("><f>1+1</f><v>2</v>", "2"),
        ("><f>1+1</f><v/>", "!is a formula without a saved value"),
        ("t='inlineStr'><is><t>007</t></is>", "007"),
        ("s='1'><v>45376</v>", "2024-03-25"),
        ("s='1'><v>45376.416666666664</v>", "2024-03-25 10:00:00"),
        ("s='1'><v>45375.9999999999</v>", "2024-03-25"),
        ("s='1'><v>0.75</v>", "18:00:00"),
        ("s='1'><v>59</v>", "1900-02-28"),
        ("s='1'><v>60</v>", "!is formatted as a date, but 60 is none"),
        ("s='1'><v>-1</v>", "!is formatted as a date"),
        ("s='1'><v>20240325</v>", "!is formatted as a date"),
    ];
    let rows = IN
        .read(&with_rows(&cases.map(|(cell, _)| format!("<row><c {cell}</c></row>")).concat()), &["a"])
        .unwrap();
    assert_eq!(rows.len(), cases.len());
    for (row, (_, text)) in rows.iter().zip(cases) {
        assert!(row == text || text.starts_with('!') && row.starts_with(text), "{row} for {text}");
    }
}

#[test]
fn a_format_shows_an_amount_or_a_date_whatever_letters_it_has() {
    let custom = |code| Format::new().set_num_format(code);
    let built_in = |id| Format::new().set_num_format_index(id);
    let cases = [
        (custom("#,##0.00 DM"), "45376.5"),
        (custom("0 Ks;[Red]-0 Ks"), "45376.5"),
        (custom("dd.mm.yyyy hh:mm:ss.000"), "2024-03-25 12:00:00"),
        (custom("[$-409]d-mmm \"0\""), "2024-03-25 12:00:00"),
        (built_in(71), "2024-03-25 12:00:00"),
        (built_in(81), "2024-03-25 12:00:00"),
    ];
    let mut book = Workbook::new();
    let sheet = book.add_worksheet().write(0, 0, "a").unwrap();
    for (row, (format, _)) in (1..).zip(&cases) {
        sheet.write_number_with_format(row, 0, 45376.5, format).unwrap();
    }
    let file = book.save_to_buffer().unwrap();
    assert_eq!(IN.read(&file, &["a"]).unwrap(), cases.map(|(_, text)| text));
    let unsaved = "<worksheet><sheetData><row><c t='s'><v>0</v></c></row><row><c><f>1</f></c></row></sheetData></worksheet>";
    let file = with_part(&file, "xl/worksheets/sheet1.xml", unsaved.as_bytes());
    assert!(IN.read(&file, &["a"]).unwrap()[0].starts_with("!is a formula without a saved value"));
}

#[test]
fn a_part_may_have_two_different_time_stamps() {
    let mut file = book(&[("Data", "id\n7")]);
    // That of the first part's own header.
    file[10] ^= 1;
    assert_eq!(IN.read(&file, &["id"]).unwrap(), ["7"]);
}

#[test]
fn dates_may_count_from_1904() {
    let about = "<workbook xmlns:r='http://schemas.openxmlformats.org/officeDocument/2006/relationships'>\
        <workbookPr date1904='1'/><sheets><sheet name='S' sheetId='1' r:id='rId1'/></sheets></workbook>";
    let rows = with_rows("<row><c s='1'><v>43914</v></c></row><row><c s='1'><v>60</v></c></row>");
    let file = with_part(&rows, "xl/workbook.xml", about.as_bytes());
    assert_eq!(IN.read(&file, &["a"]).unwrap(), ["2024-03-25", "1904-03-01"]);
}

#[test]
fn the_table_is_found_below_a_title_and_beside_remarks() {
    let file = book(&[
        ("Cover", "id"),
        ("Data", "Sales\n\n| Name |x|ID\n|oak||1||check!\n| \n|||||later\n||y\n|||2"),
    ]);
    let found = IN.find(&file, &["id", "name"]).unwrap();
    assert_eq!(found.rows, ["1|oak", "|", "2|"]);
    assert_eq!((found.lines, found.header.line, found.header.unread), (vec![4, 7, 8], 3, vec!["x".into()]));
    assert_eq!(IN.header(&file, &[]).names, ["Name", "x", "ID"]);
    let listed = IN.with("sheet = 'data', header = ['', 'name', '', 'id'], skip_lines = 3");
    assert_eq!(listed.read(&file, &["id", "name"]).unwrap(), ["1|oak", "2|"]);
    IN.refuses(&file, &["id", "name", "cost"], "(sheet `Data`, row 3) lacks the column `cost`");
}

#[test]
fn a_trailer_is_left_out_unless_it_looks_like_a_row() {
    let sample = IN.with("trailer_lines = 2");
    assert_eq!(sample.read(&book(&[("S", "id\n1\nTotal\n\n|by us")]), &["id"]).unwrap(), ["1"]);
    sample.refuses(&book(&[("S", "id\n1\n2\nTotal")]), &["id"], "line 3 looks like a row");
    sample.refuses(&book(&[("S", "id\nTotal")]), &["id"], "ends before its trailer");
}

#[test]
fn a_choice_of_sheets_names_the_setting() {
    let file = book(&[("May", "id\n1"), ("Empty", ""), ("June", "id\n2")]);
    IN.refuses(&file, &["id"], "on the sheets `May`, `June`; name one in the source's `sheet`");
    IN.with("header = ['id']").refuses(&file, &["id"], "`sheet`");
    IN.with("sheet = 'July'").refuses(&file, &["id"], "one of `May`, `Empty`, `June`");
    assert_eq!(IN.with("sheet = 'June'").read(&file, &["id"]).unwrap(), ["2"]);
}

#[test]
fn claims_of_size_cost_nothing_and_cells_out_of_place_refuse() {
    let far = "<row r='1048576'><c r='A1048576'><v>1</v></c><c r='XFD1048576'><v>2</v></c></row>";
    assert_eq!(IN.find(&with_rows(far), &["a"]).unwrap().lines, [1_048_576]);
    IN.refuses(&with_rows("<c r='A3'><v>1</v></c><c r='A2'><v>2</v></c>"), &["a"], "row 2 is out of place");
    IN.refuses(b"id\tname\n", &["id"], "set the source's `format`");
}

#[test]
fn a_cut_or_damaged_file_is_never_misread() {
    let file = book(&[("S", "id|name\n1|oak\n2|elm")]);
    let mut random = fastrand::Rng::with_seed(4);
    (4..file.len()).step_by(97).for_each(|length| IN.refuses(&file[..length], &["id"], "cut short"));
    for rows in (0..300).filter_map(|_| IN.read(&damage(&file, &mut random), &["id", "name"]).ok()) {
        assert_eq!(rows, ["1|oak", "2|elm"]);
    }
}
