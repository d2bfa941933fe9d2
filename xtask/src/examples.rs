//! The recorded requests in `test_data`, with the verdict that each should get by default.

use anyhow::{Result, bail};
use picket::Module;
use picket_testkit::files::{recorded_request, repository};
use serde_json::Value;

use crate::host::AdmissionResponse;

/// A row of `test_data/expected.tsv`.
pub struct Example {
    /// The file's name, without `.json`.
    pub name: String,
    /// The module that it is for.
    pub module: Module,
    /// `allow`, `deny` or `mutate`.
    pub expected: String,
    /// The `request` of the AdmissionReview.
    pub request: Value,
}

/// Every example.
pub fn all() -> Result<Vec<Example>> {
    let table = std::fs::read_to_string(repository("test_data/expected.tsv"))?;
    let example = |row: &str| {
        let [name, module, expected] = row.split('\t').collect::<Vec<_>>()[..] else {
            bail!("expected.tsv has a row without three columns");
        };
        let module = module.parse().map_err(anyhow::Error::msg)?;
        let request = recorded_request(name);
        Ok(Example { name: name.into(), module, expected: expected.into(), request })
    };
    table.lines().skip(1).map(example).collect()
}

/// An answer in the table's words, or `error` if the module failed.
pub fn verdict(response: &AdmissionResponse) -> &'static str {
    match &response.status {
        Some(status) if status.code == Some(500) => "error",
        _ if !response.allowed => "deny",
        _ if response.patch.is_some() => "mutate",
        _ => "allow",
    }
}
