//! `make run`: verdicts for people to read.

use std::path::PathBuf;

use anyhow::{Context, Result};
use picket::Module;
use picket::quote::printable;
use serde_json::Value;
use xtask::examples::{self, verdict};
use xtask::host::{AdmissionResponse, Host};
use xtask::input;
use xtask::metadata::dist_path;

use crate::kwctl::judge;

const SUMMARY_WIDTH: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// The module to run
    #[arg(long)]
    policy: Option<Module>,
    /// An AdmissionReview, or its request
    #[arg(long)]
    request: Option<PathBuf>,
    /// The module's settings, as YAML or JSON
    #[arg(long)]
    settings: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        if self.request.is_none() && self.settings.is_none() {
            let modules = self.policy.as_ref().map_or(Module::ALL, std::slice::from_ref);
            return modules.iter().try_for_each(|&module| show_examples(module, &Value::Null));
        }
        let module = self.policy.context("say which module, for example POLICY=pod-security")?;
        let settings =
            self.settings.as_deref().map(input::document).transpose()?.unwrap_or_default();
        let Some(request) = self.request else { return show_examples(module, &settings) };
        let request = input::request(&request)?;
        show_in_full(&judge(&Host::load(dist_path(module))?, &request, &settings)?);
        Ok(())
    }
}

fn show_examples(module: Module, settings: &Value) -> Result<()> {
    let host = Host::load(dist_path(module))?;
    println!("\n{module}");
    for example in examples::all()?.iter().filter(|example| example.module == module) {
        let response = judge(&host, &example.request, settings)?;
        println!("  {:<7} {}", verdict(&response), example.name);
        if let Some(detail) = detail(&response) {
            println!("          {}", printable(&detail, SUMMARY_WIDTH));
        }
    }
    Ok(())
}

fn show_in_full(response: &AdmissionResponse) {
    let line = |label: &str, text: &str| println!("{label}: {}", printable(text, usize::MAX));
    match detail(response) {
        Some(detail) => line(verdict(response), &detail),
        None => println!("{}", verdict(response)),
    }
    for warning in response.warnings.iter().flatten() {
        line("warning", warning);
    }
    for (key, value) in response.audit_annotations.iter().flatten() {
        line("audit", &format!("{key}: {value}"));
    }
}

fn detail(response: &AdmissionResponse) -> Option<String> {
    let message = response.status.as_ref().map(|status| status.message.clone());
    message.or_else(|| Some(response.decoded_patch()?.to_string()))
}
