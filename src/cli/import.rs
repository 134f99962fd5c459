use clap::Args;

use super::flags::Globals;
use super::output::Output;
use super::progress::Progress;
use crate::error::Result;
use crate::tools::import;

/// Prints a warehouse file for the tables that are there; it only reads
#[derive(Args)]
#[command(
    after_help = "Examples:\n  flatload import --url mysql://etl@db.example/dwh > flatload.toml\n  flatload import --schema dwh fact_sales dim_customer"
)]
pub struct Import {
    /// Only these tables; name a fact's dimensions too
    #[arg(value_name = "TABLE")]
    tables: Vec<String>,
    /// Where the tables are, if that is not the URL's database or user
    #[arg(long, value_name = "NAME")]
    schema: Option<String>,
}

impl Import {
    pub fn execute(self, globals: &Globals) -> Result<Output> {
        let imported = import::import(&globals.connect_without_project(self.schema)?, &self.tables)?;
        let progress = Progress::new(globals.quiet);
        for import::LeftOut { name, why } in &imported.left_out {
            progress.note(&format!("{name} is left out: {why}"));
        }
        imported.obstacles.iter().for_each(|obstacles| progress.note(obstacles));
        Ok(Output::new(imported.warehouse_file.clone(), imported))
    }
}
