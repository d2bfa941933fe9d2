//! The `picket` command.

mod apply;
mod check;
mod exceptions;
mod fix;
mod flags;
mod import;
mod input;
mod manifests;
mod progress;
mod report;
mod rewrite;
mod scan;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Parsing makes many small allocations, in which the system's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The exit status for unusable input or usage.
const UNUSABLE: u8 = 2;

/// Small, exact admission policies for Kubewarden.
#[derive(Parser)]
#[command(name = "picket", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Args),
    Fix(fix::Args),
    Scan(scan::Args),
    Exceptions(exceptions::Args),
    Import(import::Args),
    Apply(apply::Args),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(picket completions bash)")]
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Check(args) => check::run(args),
        Command::Fix(args) => fix::run(args),
        Command::Scan(args) => scan::run(args),
        Command::Exceptions(args) => exceptions::run(args),
        Command::Import(args) => import::run(args),
        Command::Apply(args) => apply::run(args),
        Command::Completions { shell } => completions(shell),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(UNUSABLE)
    })
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "picket", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
