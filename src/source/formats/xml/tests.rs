use crate::source::formats::testing::{Sample, damage};

const IN: Sample = Sample::named("in.xml");
const ORDERS: &str = r#"<?xml version="1.0"?>
<!DOCTYPE export SYSTEM "absent.dtd">
<e:export xmlns:e="urn:e" xmlns:i="http://www.w3.org/2001/XMLSchema-instance">
  <made by="us"/>
  <orders>
    <e:Order e:id="1" xmlns="urn:o">
      <name>R&amp;D <![CDATA[<&>]]><!-- no -->&#233;&#x1F333;</name>
      <price currency="&quot;E">1.50</price>
      <to><zip>9</zip></to>
    </e:Order>
    <Order/>
    <Order><id>2</id><name i:nil="true"/><line>1</line><line>2</line></Order><Order id="3"/>
  </orders>
</e:export>"#;

#[test]
fn attributes_and_children_are_columns() {
    let wanted = ["id", "name", "price", "price.currency", "to.zip"];
    let found = IN.with("record = 'e:order'").find(ORDERS.as_bytes(), &wanted).unwrap();
    assert_eq!(found.rows, ["1|R&D <&>é🌳|1.50|\"E|9", "2||||", "3||||"]);
    assert_eq!((found.lines, found.header.unread), (vec![6, 12, 13], vec!["line".into()]));
    let all = IN.with("record = 'order'").header(ORDERS.as_bytes(), &[]);
    assert_eq!(all.names, ["id", "name", "price.currency", "price", "to.zip", "line"]);
    assert_eq!(IN.read(b"<r><rate code='A'>1.5</rate></r>", &["code", "rate"]).unwrap(), ["A|1.5"]);
    let dump = b"<t><row><field name='id'>1</field><field name='a' xsi:nil='true'/></row></t>";
    assert_eq!(IN.read(dump, &["id", "a"]).unwrap(), ["1|"]);
}

#[test]
fn what_is_not_one_value_is_a_flaw() {
    let rows = IN.with("record = 'order'").read(ORDERS.as_bytes(), &["to", "line"]).unwrap();
    assert_eq!(
        rows,
        ["!has elements in it; name one, as in `to.child`|", "|!comes more than once in its row", "|"]
    );
}

#[test]
fn rows_that_are_not_where_they_are_expected_name_the_setting() {
    IN.refuses(
        ORDERS.as_bytes(),
        &["id"],
        "line 5 has `orders` beside `made` under its root; name the element",
    );
    IN.refuses(b"<a><rows><row id='1'/></rows></a>", &["id"], "`record`");
    IN.with("record = 'ordre'").refuses(ORDERS.as_bytes(), &["id", "name"], "in no element `ordre`");
    IN.refuses(b"<a><row id='1'><sub><row id='2'/></sub></row></a>", &["id"], "a row inside a row");
    let empty = IN.with("record = 'row'").find(b"<a id='7'><made/><rows/></a>", &["id", "name"]).unwrap();
    assert_eq!((empty.header.names.len(), empty.rows.len()), (2, 0));
}

#[test]
fn the_mark_the_setting_or_the_declaration_gives_the_encoding() {
    let text =
        |label: &str| format!("<?xml version='1.0' encoding='{label}'?><a>{}</a>", "<r n='é'/>".repeat(9000));
    let latin1 = |label| text(label).chars().map(|letter| letter as u8).collect::<Vec<_>>();
    let utf16 = format!("\u{feff}{}", text("UTF-16")).encode_utf16().flat_map(u16::to_be_bytes).collect();
    for (bytes, settings) in [
        (latin1("ISO-8859-1"), ""),
        (latin1("UTF-8"), "encoding = 'latin1'"),
        (utf16, ""),
        (text("utf-16").into(), ""),
    ] {
        assert_eq!(IN.with(settings).read(&bytes, &["n"]).unwrap(), vec!["é"; 9000]);
    }
    IN.refuses(&latin1("UTF-8"), &["n"], "line 1 is not valid UTF-8; set the source's `encoding`");
    IN.refuses(&latin1("runes"), &["n"], "unknown encoding `runes`");
}

#[test]
fn entities_other_shapes_and_sizes_are_refused() {
    let nested = |levels: usize| {
        format!("<a><r id='1'>{}{}</r></a>", "<b>".repeat(levels - 2), "</b>".repeat(levels - 2))
    };
    assert!(IN.read(nested(64).as_bytes(), &["id"]).is_ok());
    for (text, phrase) in [
        ("<!DOCTYPE a [<!ENTITY e '1'>]><a><r><id>&e;</id></r></a>", "uses the entity `&e;`"),
        ("<!DOCTYPE a [<!ENTITY e '1'>]><a><r id='&e;'/></a>", "uses the entity `&e;`"),
        ("<a><r id='1'/></a><a/>", "second root"),
        ("<a>\n<r><id>1</r></id></a>", "line 2 is not well-formed XML, or is cut short: expected `</id>`"),
        ("id\n1\n", "`format`"),
        (&nested(65), "limit of 64 levels"),
        (&format!("<a><r>{}", "<b>1</b>".repeat(600_000)), "limit of 4 MiB"),
        (&format!("<a><!--{}", " ".repeat(5 << 20)), "limit of 4 MiB"),
    ] {
        IN.refuses(text.as_bytes(), &["id"], phrase);
    }
}

#[test]
fn a_cut_file_is_refused_and_a_damaged_one_never_panics() {
    let sample = IN.with("record = 'order'");
    let mut random = fastrand::Rng::with_seed(3);
    for length in ORDERS.find("<e:export").unwrap() + 1..ORDERS.len() {
        sample.refuses(&ORDERS.as_bytes()[..length], &["id"], "cut short");
    }
    assert!(
        (0..500).filter(|_| sample.read(&damage(ORDERS.as_bytes(), &mut random), &["id"]).is_ok()).count()
            < 250
    );
}
