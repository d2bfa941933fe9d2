//! `picket scan`: reads clusters, and says what the policies would deny in them.

mod json;
mod overview;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use itertools::Itertools;
use picket::Module;
use picket::syntax::DNS_LABEL;
use picket_check::exceptions::Needs;
use picket_check::{Judged, Options, Report};
use picket_scan::{Cluster, ScanOptions, Workload};

use crate::UNUSABLE;
use crate::flags::PolicyFlags;
use crate::progress::Progress;
use crate::report::{self, Format, OutputFlags, Printout};

/// How many seconds an API server has for each answer, unless a flag says otherwise.
pub const TIMEOUT: u64 = 60;

const AFTER_HELP: &str = "\
Examples:
  picket scan
  picket scan --level baseline --context prod --context staging
  picket scan --namespace shop
  picket scan --suggest-exceptions > settings.yaml

Exit status, in every format:
  0  nothing would be denied
  1  something would be denied
  2  unusable input or usage, or an incomplete scan";

/// Show what the policies would deny in running clusters
///
/// It only reads. It judges by the Picket policies that are installed, as if they protected. With
/// none, or with --policies or --settings, it shows what would happen if you installed those.
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// A kubeconfig context to scan, in place of the current one; repeatable
    #[arg(long = "context", value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    contexts: Vec<String>,
    /// Scan only this namespace, and show its findings; repeatable
    #[arg(short, long = "namespace", value_name = "NS", value_parser = namespace_name)]
    namespaces: Vec<String>,
    /// Where Kubewarden runs, if the scan cannot find that out; its policies spare that namespace
    #[arg(long, value_name = "NS", value_parser = namespace_name)]
    kubewarden_namespace: Option<String>,
    /// How long to wait for each answer of an API server
    #[arg(long, value_name = "SECONDS", default_value_t = TIMEOUT)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
    #[command(flatten)]
    policies: PolicyFlags,
    #[command(flatten)]
    output: OutputFlags,
}

/// The name goes into a URL.
fn namespace_name(name: &str) -> Result<String, String> {
    DNS_LABEL.exact("", name).map(|()| name.to_owned()).map_err(|error| error.problem)
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    args.namespaces.sort_unstable();
    args.namespaces.dedup();
    args.policies.assume_protection();
    let (flags, OutputFlags { format, suggest_exceptions }) = (&args.policies, &args.output);
    let policies = match flags.load(Options::default().namespace().0) {
        Ok(policies) => policies,
        Err(errors) => {
            let report = &Report::unusable(errors);
            let printout = Printout { report, notes: Vec::new(), suggestions: None };
            report::print(|out| report::write(out, &printout, *format))?;
            return Ok(UNUSABLE.into());
        }
    };
    let is_table = *format == Format::Text && !suggest_exceptions;
    let progress = Progress::start();
    let options = ScanOptions {
        policies: &policies,
        prefers_installed: flags.paths().next().is_none() && flags.module == Module::PodSecurity,
        level: flags.level,
        version: flags.version,
        namespaces: &args.namespaces,
        kubewarden_namespace: args.kubewarden_namespace.as_deref(),
        timeout: Duration::from_secs(args.timeout),
        keeps_findings: !is_table || !args.namespaces.is_empty(),
        progress: &|objects, resource| {
            progress.advance(objects, |read| format!("read {read} objects; now at {resource}"));
        },
    };
    let clusters = picket_scan::scan(&args.contexts, &options);
    progress.clear();
    let errors = Vec::from_iter(clusters.iter().flat_map(|it| it.coverage.errors.clone()));
    let mut workloads = clusters.iter().flat_map(|it| &it.workloads);
    let status = report::status(&errors, workloads.any(|it| it.is_denied && !it.is_system));
    report::print(|out| match is_table {
        true => overview::write(out, &clusters, options.keeps_findings),
        false => write_findings(out, &clusters, Report::unusable(errors), &args),
    })?;
    Ok(status)
}

/// `report` has the errors. Only for JUnit and SARIF does it get all findings.
fn write_findings(
    out: &mut impl Write,
    clusters: &[Cluster<'_>],
    mut report: Report,
    args: &Args,
) -> io::Result<()> {
    let OutputFlags { format, suggest_exceptions } = args.output;
    overview::headings(&mut io::stderr(), clusters)?;
    overview::caveats(&mut io::stderr(), clusters)?;
    let mut needs = Needs::default();
    let is_listed = |judged: &Judged| match format {
        Format::Text => judged.rows().any(|row| row.answer.lacks_suggestion()),
        _ => format != Format::Json,
    };
    let is_wanted =
        |it: &Workload| if suggest_exceptions { !it.is_system } else { format != Format::Json };
    for judged in clusters.iter().flat_map(|cluster| cluster.judged(is_wanted)).flatten_ok() {
        let judged = judged?;
        if suggest_exceptions {
            needs.add(&judged, |_| true);
        }
        report.objects.extend(Some(judged).filter(is_listed));
    }
    let (sets, left_out) = needs.into_sets(&Vec::from_iter(clusters.iter().map(Cluster::policies)));
    let notes = [picket_scan::notes(clusters), left_out].concat();
    let printout =
        Printout { report: &report, notes, suggestions: suggest_exceptions.then_some(sets) };
    let has_files = !args.policies.policies.is_empty() || !args.policies.values.is_empty();
    match format {
        Format::Json if has_files => json::write(out, clusters, &printout, "files"),
        Format::Json => json::write(out, clusters, &printout, "module"),
        _ => report::write(out, &printout, format),
    }
}
