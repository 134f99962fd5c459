use chrono::NaiveDate;

use super::*;

fn computed(text: &str) -> Result<String, String> {
    let day = NaiveDate::from_ymd_opt(2024, 2, 28).unwrap();
    let row = [
        ("n", "int", Value::Int(-7)),
        ("price", "decimal(9,2)", Value::Decimal { units: 1050, scale: 2 }),
        ("w", "double", Value::Double(0.1)),
        ("user", "varchar(9)", Value::Text(" Öl_1")),
        ("day", "date", Value::Date(day)),
        ("paid", "bool", Value::Int(1)),
        ("nothing", "int", Value::Null),
    ];
    let formula = Formula::parse(text, &mut |name| {
        let position = row.iter().position(|(column, ..)| *column == name).ok_or("no such column")?;
        Ok((position, row[position].1.parse().unwrap()))
    });
    let formula = formula.map_err(|error| error.to_string())?;
    formula.evaluate(Operands::of(&row.map(|(.., value)| value))).map(|datum| datum.to_string())
}

#[test]
fn each_operation_gives_what_sql_does() {
    for (text, expected) in [
        ("-n * price + 0.005", "73.505"),
        ("w + 0.2 = 0.3", "1"),
        ("2 / 3", "0.6666666666666666666666666666666666666667"),
        ("round(2 / 3, 2)", "0.67"),
        ("300 / 3", "100"),
        ("-0.0000005 / 1", "-0.0000005"),
        ("n / 0", ""),
        ("+n - -0.50", "-6.50"),
        ("1234567890123456789012345678901234567890 + n", "1234567890123456789012345678901234567883"),
        ("n % 4 || '/' || mod(n, 0)", "-3/"),
        ("round(-2.5) || round(price * 1.19, 2) || abs(n)", "-312.507"),
        ("round(1250, -2)", "1300"),
        ("nothing + 1", ""),
        ("coalesce(nothing, nullif(n, -7), 3)", "3"),
        ("nothing > 0 or paid", "1"),
        ("nothing > 0 and paid", ""),
        ("nothing > 0 and not paid", "0"),
        ("nothing is null and n is not null", "1"),
        ("n between -7 and 0 and price not between 11 and 12", "1"),
        ("n in (1, -7.0) and n not in (2)", "1"),
        ("n not in (2, nothing)", ""),
        ("n < -7 or n > -7 or n <> -7 or not (n <= -7 and n >= -7)", "0"),
        ("case when nothing > 0 then 'a' when paid then 'b' end", "b"),
        ("case nothing when nothing then 1 else 2 end", "2"),
        ("upper(trim(user)) || lower('X') || length(user)", "ÖL_1x5"),
        ("substr(user, 2, 2) || substring(user, -1) || replace('a-b', '-', '')", "Öl1ab"),
        ("user like '%l_1' and user not like '%L%' and user not like '.%'", "1"),
        ("day + 2", "2024-03-01"),
        ("day - date '2024-01-01'", "58"),
        ("day < '2024-02-28 00:00:01'", "1"),
        ("year(day) * 10000 + month(day) * 100 + day(day)", "20240228"),
    ] {
        assert_eq!(computed(text).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn what_cannot_be_meant_says_why() {
    let swelling = (0..20).fold("user".to_owned(), |inner, _| format!("replace({inner}, 'l', 'llll')"));
    for (text, reason) in [
        ("user + 1", "text and a number"),
        ("-day", "from a date"),
        ("day > 'soon'", "a date and text"),
        ("n = null", "a number and NULL"),
        ("user <> ''", "text and NULL"),
        ("n and paid", "a number and a condition"),
        ("case when n then 1 end", "a condition and a number"),
        ("round()", "nothing"),
        ("uper(user)", "`upper`"),
        ("abs(distinct n)", "nothing that"),
        ("abs(n) over ()", "nothing that"),
        ("(select 1)", "nothing that"),
        ("1e999999999", "nothing that"),
        ("n; drop table t", "Expected"),
        ("day + 0.5", "whole number"),
        (&"n+".repeat(1001), "limit of 2000"),
        (&format!("{}n", "n+".repeat(900)), "limit of 64"),
        (&swelling, "limit of 4 MiB"),
    ] {
        let message = computed(text).unwrap_err();
        assert!(message.contains(reason), "{text}: {message}");
    }
}
