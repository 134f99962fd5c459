use clap::Args;
use serde_json::json;

use super::output::Output;
use crate::error::Result;
use crate::model::json_schema;

/// Prints a JSON Schema of the warehouse file, with which an editor checks and completes its keys
#[derive(Args)]
#[command(after_help = "Example:\n  flatload schema > flatload.schema.json")]
pub struct Schema {}

impl Schema {
    pub fn execute(self) -> Result<Output> {
        let schema = json_schema();
        Ok(Output::new(format!("{schema:#}\n"), json!({ "schema": schema })))
    }
}
