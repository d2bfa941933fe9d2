//! Runs the programs that publishing relies on.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Runs a program to its end and returns what it printed. Its complaint becomes the error.
pub fn run(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    // cosign asks the terminal for its key's password.
    let output = command.stdin(Stdio::inherit()).output();
    let output =
        output.with_context(|| format!("cannot run {program}; `make tools` installs it"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed: {}", complaint.trim());
    Ok(output.stdout)
}
