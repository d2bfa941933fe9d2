//! The `picket` command.

mod apply;
mod check;
mod diff;
mod exceptions;
mod fix;
mod flags;
mod import;
mod progress;
mod report;
mod scan;

use std::io::Write;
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
    Diff(diff::Args),
    Import(import::Args),
    Apply(apply::Args),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(picket completions bash)")]
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
}

/// More would add memory, and wait for the steps that only one thread can do.
const MOST_THREADS: usize = 8;
/// As much as a main thread has, since match conditions recurse.
const STACK_SIZE: usize = 8 << 20;

fn main() -> ExitCode {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_SIZE);
    // If no thread can start, the main one does all the work.
    let _ = pool.use_current_thread().build_global();
    let status = match Cli::parse().command {
        Command::Check(args) => check::run(args),
        Command::Fix(args) => fix::run(args),
        Command::Scan(args) => scan::run(args),
        Command::Exceptions(args) => exceptions::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Import(args) => import::run(args),
        Command::Apply(args) => apply::run(args),
        Command::Completions { shell } => completions(shell),
    };
    status.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(UNUSABLE)
    })
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "picket", &mut script);
    report::print(|out| out.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}
