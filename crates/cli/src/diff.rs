//! `picket diff`: says what a change of settings or values allows.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use itertools::Itertools;
use picket::pod_security::Level;
use picket_check::diff::{Bounds, Diff, Difference};
use picket_manifests::input::{self, STDIN};
use serde::Serialize;

use crate::flags::{keywords, namespace_pattern};
use crate::report;

const AFTER_HELP: &str = "\
Examples:
  git show main:values.yaml | picket diff --old - --new values.yaml
  picket diff --old platform.yaml --new platform.yaml shop.yaml --within shop --up-to baseline

Exit status:
  0  nothing widens, or only inside the bounds
  1  something widens
  2  unusable input or usage";

/// Show what new settings or values allow that the old ones do not, and the reverse
///
/// What cannot be proven to be narrower counts as wider.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The settings, the chart's values or the HelmRelease before the change; merged if several
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    old: Vec<PathBuf>,

    /// The same after the change
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    new: Vec<PathBuf>,

    /// Let widenings pass only if they stay in this namespace or pattern; repeatable
    #[arg(long, value_name = "NS", value_parser = namespace_pattern)]
    within: Vec<String>,

    /// Let widenings pass only if they excuse nothing that this level forbids
    #[arg(long, value_name = "LEVEL", value_parser = keywords(Level::ALL, Level::name))]
    up_to: Option<Level>,

    /// How to print the changes
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

/// The JSON document.
#[derive(Serialize)]
struct Document<'l> {
    widened: Vec<Widening<'l>>,
    narrowed: &'l [Difference],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Widening<'w> {
    #[serde(flatten)]
    difference: &'w Difference,
    within_bounds: bool,
}

pub fn run(Args { old, new, within, up_to, format }: Args) -> anyhow::Result<ExitCode> {
    let from_stdin = old.iter().chain(&new).filter(|it| *it == STDIN).count();
    ensure!(from_stdin < 2, "standard input can hold only one of the files");
    let read =
        |paths: &[PathBuf]| paths.iter().map(|it| input::source(it)).try_collect::<_, Vec<_>, _>();
    let Diff { widened, narrowed } = &Diff::new(&read(&old)?, &read(&new)?)?;
    let bounds = Bounds { within, up_to };
    let (inside, outside): (Vec<_>, Vec<_>) = widened.iter().partition(|it| bounds.admit(it));
    report::print(|out| match format {
        Format::Json => {
            let rate = |it| Widening { difference: it, within_bounds: bounds.admit(it) };
            let document = Document { widened: widened.iter().map(rate).collect(), narrowed };
            writeln!(out, "{}", serde_json::to_string_pretty(&document)?)
        }
        _ => write(out, [&outside, &inside, &narrowed.iter().collect_vec()], format),
    })?;
    Ok(u8::from(!outside.is_empty()).into())
}

fn write(out: &mut impl Write, sections: [&[&Difference]; 3], format: Format) -> io::Result<()> {
    let titled = ["Wider", "Wider, inside the bounds", "Narrower"].into_iter().zip(sections);
    for (title, section) in titled.filter(|(_, section)| !section.is_empty()) {
        if format == Format::Markdown {
            let lines = section.iter().map(|it| (code(&it.message), code(&it.setting.to_string())));
            let lines = lines.map(|(message, setting)| format!("- {message} in {setting}\n"));
            writeln!(out, "### {title}\n\n{}", lines.format(""))?;
        } else {
            let lines = section.iter().map(|it| format!("  {} ({})\n", it.message, it.setting));
            writeln!(out, "{title}:\n{}", lines.format(""))?;
        }
    }
    let [outside, inside, narrower] = sections.map(<[_]>::len);
    match outside + inside {
        0 if narrower == 0 => writeln!(out, "Both sides allow the same."),
        wider if inside == 0 => writeln!(out, "{wider} wider, {narrower} narrower"),
        wider => writeln!(out, "{wider} wider ({outside} outside the bounds), {narrower} narrower"),
    }
}

/// Markdown's code span, in which nothing is markup, a link or a mention. `text` is on one line.
fn code(text: &str) -> String {
    let longest_run = text.split(|it| it != '`').map(str::len).max().unwrap_or_default();
    let (fence, space) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{fence}{space}{text}{space}{fence}")
}
