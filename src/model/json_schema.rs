//! The JSON Schema of the warehouse file. It is in draft 7, which editors of TOML understand.

use schemars::generate::SchemaSettings;

use super::keys::WarehouseFile;

pub fn json_schema() -> serde_json::Value {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<WarehouseFile>().to_value()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_key_has_a_description_and_a_choice_lists_its_words() {
        let schema = json_schema();
        let tables = schema["definitions"].as_object().unwrap().values().chain([&schema]);
        let keys: Vec<_> = tables.filter_map(|table| table["properties"].as_object()).flatten().collect();
        assert!(keys.len() > 200, "only {} keys", keys.len());
        for (name, key) in keys {
            assert!(key["description"].as_str().is_some_and(|text| text.ends_with('.')), "{name}");
        }
        let column = &schema["definitions"]["dimension_column"];
        assert_eq!(column["required"], json!(["type"]));
        assert_eq!(column["properties"]["scd"]["anyOf"][0]["enum"], json!([1, 2, 3]));
        assert_eq!(column["properties"]["case"]["anyOf"][0]["enum"], json!(["upper", "lower"]));
    }
}
