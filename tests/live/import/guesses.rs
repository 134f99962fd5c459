//! What `import` makes of whole schemas.

use super::*;

const SALES: &str = include_str!("../../../schemas/sales.toml");
const PATHS: [&str; 3] = ["customers/{date}.csv", "products/{date}.csv", "sales/{date}.csv"];
const MEASURES: [&str; 3] =
    ["revenue = \"sum(amount)\"", "units = \"sum(quantity)\"", "sales = \"count(*)\""];

fn write_sales(w: &Warehouse) {
    for (day, customers, products) in
        [(D1, "1,Ann,Bonn,A\n2,Bob,Ulm,B\n", "1,Tea,Food\n"), (D2, "1,Ann,Kiel,A\n", "")]
    {
        w.write(&format!("customers/{day}.csv"), &format!("customer_id,name,city,category\n{customers}"));
        w.write(&format!("products/{day}.csv"), &format!("product_id,name,product_group\n{products}"));
        let header = "sale_date,sale_id,customer_id,product_id,quantity,amount";
        w.write(&format!("sales/{day}.csv"), &format!("{header}\n{day},1,1,1,2,10.50\n{day},2,2,1,3,4\n"));
    }
}

#[test]
fn the_naive_warehouse_imports_into_a_file_that_loads_the_same_input() {
    on_each(mysql_servers(), |server| {
        let w = &Warehouse::new(server, &with_strategy(SALES, "naive"));
        write_sales(w.init());
        let original = w.read("flatload.toml");
        assert_has(&import(w, &PATHS), &MEASURES);
        w.write("flatload.toml", &original);
        w.load(D1);
        w.load(D2);
        let expected = w.contents();
        w.rollback();

        for own in w.rows("show tables like 'flatload%'") {
            w.execute(&format!("drop {} {own}", if own == "flatload_days" { "view" } else { "table" }));
        }
        assert_has(&import(w, &PATHS), &MEASURES);
        w.init().load(D2);
        assert_eq!(w.contents(), expected);
        w.verifies();
    });
}

#[test]
fn a_reader_imports_a_star_whose_names_say_little() {
    on_empty_databases(|w| {
        build(
            w,
            "create table stores (id int primary key auto_increment, code char(3) not null unique, town varchar(9),
                previous_town varchar(9), created_at datetime);
            insert into stores values (-1, '?', null, null, null), (1, 'BN', 'Bonn', null, now());
            create table promotions (id int primary key, code char(3) not null unique, start_date date, end_date date);
            insert into promotions values (1, 'X', 'D1', 'D2');
            create table dim_date (date_key int primary key, weekday varchar(9));
            insert into dim_date values (20240304, 'Monday');
            create table dim_agent (agent_id int, region_id int, valid_from date, valid_to date, primary key (agent_id, valid_from));
            create table countries (iso char(2) primary key, name varchar(40));
            create table orders (date_key int not null, code int not null, store_id int not null, pickup_store_id int,
                offer int, promotion_id int, units int, price decimal(9,2), updated_at datetime,
                primary key (code), foreign key (offer) references promotions (id));
            insert into orders values (20240304, 1, 1, 1, 1, 77, 2, 1.5, now()), (20240305, 2, 1, 1, 1, 78, 3, 2, now());
            create table orders_bak like orders",
        );
        let (before, reader) = (w.rows("show tables"), Account::new(w, "Reads9", "SELECT"));
        let imported = w
            .flatload(&["import", "--url", w.url_of(reader.name, Some("Reads9")).as_str()])
            .ends("ok")
            .json();
        assert_eq!(w.rows("show tables"), before);
        let file = imported["warehouse_file"].as_str().unwrap();
        assert_has(
            file,
            &[
                "[fact.orders]",
                "date = \"date_key\"",
                r#"store_id = { lookup = "stores", on = ["store_code"], missing = "unknown" }"#,
                r#"pickup_store_id = { lookup = "stores", on = ["pickup_code"], missing = "unknown" }"#,
                r#"offer = { lookup = "promotions", on = ["offer_code"] }"#,
                "no keys of promotions:\npromotion_id = \"int\"",
                r#"town = { type = "varchar(9)", scd = 3 }"#,
                "start_date = \"date\"",
            ],
        );
        let left_out =
            imported["left_out"].as_array().unwrap().iter().map(|table| table["name"].as_str().unwrap());
        assert_eq!(Vec::from_iter(left_out), ["countries", "dim_agent", "dim_date", "orders_bak"]);
        assert!(imported["obstacles"].is_null(), "{file}");

        w.does("import orders_bak").prints(&["[fact.orders_bak]"]).never_shows("[fact.orders]");
        w.tries("import order").ends("invalid").says(&["`orders`"]);
        w.tries("import countries").ends("invalid").says(&["no fact or dimension", "countries: "]);
    });
}

#[test]
fn an_aggregate_is_one_only_where_the_facts_give_its_figures() {
    on_empty_databases(|w| {
        build(
            w,
            "create table dim_shop (shop_sk int primary key, shop_id int, town varchar(9), valid_from date, valid_to date);
            insert into dim_shop values (1, 7, 'Bonn', '2024-01-01', null), (2, 8, 'Bonn', '2024-01-01', null);
            create table sales (day date not null, shop_sk int not null, units int, price decimal(9,2));
            insert into sales values ('2024-02-01', 1, 2, 3), ('2024-02-09', 2, 5, 7), ('D1', 1, 4, 1), ('D1', 1, 6, 2);
            create table monthly (day date, town varchar(9), takings decimal(12,2), top decimal(9,2), shops int,
                primary key (day, town));
            insert into monthly values ('2023-12-01', 'Ulm', 9, 9, 1), ('2024-02-01', 'Bonn', 41, 7, 2), ('2024-03-01', 'Bonn', 16, 2, 1);
            create table agg_margin (day date primary key, margin decimal(9,2));
            insert into agg_margin values ('D1', 0.77);
            create table returns like sales;
            insert into returns select * from sales where units < 5",
        );
        assert_has(
            &import(w, &["shops.csv", "returns.csv", "sales.csv"]),
            &[
                "[fact.returns]",
                "group_by = [\"shop_sk.town\"]",
                "period = \"month\"",
                "takings = \"sum(units * price)\"",
                "top = \"max(price)\"",
                "shops = \"count(distinct shop_sk)\"",
                "nothing shows how `margin` is computed",
            ],
        );
        w.init().verifies();
        w.write("sales.csv", "day,shop_id,units,price\nD1,8,1,5\n");
        w.does("run --date D1 --only sales");
        w.has("select takings from monthly", &["9", "41", "5"]);
    });
}

#[test]
fn names_stay_text_and_obstacles_are_named() {
    on_empty_databases(|w| {
        build(
            w,
            "create table \"fact \"\"x\"\".${Y}\" (\"the day\" date not null, \"a\"\"b${C}\" int, \"two\nlines\" int,
                \"Größe\" varchar(5), shape blob not null)",
        );
        let file = import(w, &["x.csv"]);
        assert_has(&file, &["# FIRST, `init` will say", "`two lines` is left out", "GIVE IT A DEFAULT"]);
        w.execute("alter table \"fact \"\"x\"\".${Y}\" modify shape blob");
        assert!(!import(w, &["x.csv"]).contains("FIRST"));
        w.write("x.csv", "the day,\"a\"\"b${C}\",Größe\nD1,4,XL\n");
        w.init().load(D1);
        assert_eq!(all_rows(w), [[format!("{D1}|4|NULL|XL|NULL")]]);
    });
}

#[test]
fn a_start_and_an_end_that_may_be_attributes_are_left_for_the_user_to_check() {
    on_empty_databases(|w| {
        build(
            w,
            "create table dim_shop (shop_sk int primary key, shop_no int unique, start_date date, end_date date)",
        );
        assert_has(&import(w, &["shops.csv"]), &["scd = 1  # CHECK it"]);
    });
}

#[test]
fn a_flag_that_holds_other_numbers_is_an_int() {
    on_empty_databases(|w| {
        build(
            w,
            "create table fact_x (day date not null, id int, status tinyint(1), is_paid tinyint(1), primary key (id, day));
             insert into fact_x values ('D1', 1, 4, 1)",
        );
        let file = import(w, &["{date}.csv"]);
        assert!(
            file.contains("status = \"int\"") && file.contains("is_paid = \"bool\"  # the sample"),
            "{file}"
        );
    });
}

#[test]
fn a_generated_column_that_keeps_mariadb_from_an_exchange_is_named() {
    on_empty_databases(|w| {
        build(
            w,
            "create table fact_x (day date not null, a int, g tinyint as (a > 1 or a < 0) stored) partition by range \
             columns (day) (partition p0 values less than ('D2'), partition p1 values less than ('D3'))",
        );
        let file = "[fact.fact_x]\nsource = { path = '{date}.csv' }\ndate = 'day'\ncolumns = { day = 'date', a = 'int' }";
        w.write("unguarded.toml", "[readers]\nsnapshot_guard = 'off'\n");
        w.write("flatload.toml", &with_strategy(file, "unguarded.toml"));
        w.write("D2.csv", "day,a\nD2,2\n");
        let loaded = w.init().load(D2).never_shows("was altered");
        w.has("select g from fact_x", &["1"]);
        if w.value("select method from flatload_swaps") != "exchange" {
            loaded.prints(&["as `g` has"]);
        }
    });
}
