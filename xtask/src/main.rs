//! The steps of the Makefile that need more than a shell.

mod kwctl;
mod show;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use xtask::metadata::Metadata;

#[derive(Parser)]
enum Task {
    /// Adds Kubewarden's metadata to a module, as `kwctl annotate` does
    Annotate {
        #[arg(short, long)]
        metadata_path: PathBuf,
        /// A README to embed
        #[arg(short, long)]
        usage_path: PathBuf,
        #[arg(short, long)]
        output_path: PathBuf,
        module: PathBuf,
    },
    /// Rewrites the committed files that are made from the code
    Generate,
    /// Stands in for kwctl
    #[command(subcommand)]
    Kwctl(kwctl::Command),
    /// Shows the modules' verdicts on their examples, or on one request
    Show(show::Args),
}

fn main() -> ExitCode {
    run(Task::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(task: Task) -> Result<ExitCode> {
    match task {
        Task::Annotate { metadata_path, usage_path, output_path, module } => {
            let mut metadata = Metadata::read(&metadata_path)?;
            let usage = std::fs::read_to_string(usage_path)?;
            metadata.annotations.insert("io.kubewarden.policy.usage".into(), usage);
            std::fs::write(output_path, metadata.annotate(&std::fs::read(module)?)?)?;
        }
        Task::Generate => xtask::generate::write_all()?,
        Task::Kwctl(command) => command.run()?,
        Task::Show(args) => args.run()?,
    }
    Ok(ExitCode::SUCCESS)
}
