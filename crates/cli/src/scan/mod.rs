//! `picket scan`: reads clusters, and says what the policies would deny in them.

mod basis;
mod cluster;
mod item;
mod json;
mod levels;
mod namespaces;
mod overview;
mod owners;
mod plan;
mod reader;
mod survey;
mod tally;
mod verdict;
mod workload;

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use picket::syntax::DNS_LABEL;
use picket_check::{InputError, NoteKind, Options, Outcome, Report, Review, parallel};

use crate::flags::PolicyFlags;
use crate::progress::Progress;
use crate::report::{self, Format, OutputFlags};
use plan::Plan;
use survey::Survey;

/// Each cluster holds a few pages in memory while it is read.
const CLUSTERS_AT_ONCE: usize = 8;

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
    /// Where Kubewarden runs; its policies spare that namespace
    #[arg(long, value_name = "NS", default_value_t = Options::default().kubewarden_namespace)]
    #[arg(value_parser = namespace_name)]
    kubewarden_namespace: String,
    /// How long to wait for each answer of an API server
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
    #[command(flatten)]
    policies: PolicyFlags,
    #[command(flatten)]
    output: OutputFlags,
}

impl Args {
    /// Whether the output is the table of namespaces.
    fn is_overview(&self) -> bool {
        self.output.format == Format::Text && !self.output.suggest_exceptions
    }
}

/// The name goes into a URL.
fn namespace_name(name: &str) -> Result<String, String> {
    DNS_LABEL.exact("", name).map(|()| name.to_owned()).map_err(|error| error.problem)
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    for names in [&mut args.contexts, &mut args.namespaces] {
        names.sort_unstable();
        names.dedup();
    }
    let options =
        Options { kubewarden_namespace: args.kubewarden_namespace.clone(), ..Options::default() };
    let mut what_if = match args.policies.load(&options.namespace) {
        Ok(policies) => policies,
        Err(errors) => {
            let mut report = Report::unusable(errors);
            return report::print(&mut report, &args.output).map(|()| report::status(&report));
        }
    };
    what_if.protect();
    let mut surveys = survey_all(
        &Plan {
            what_if: &what_if,
            flags: &args.policies,
            options: &options,
            namespaces: &args.namespaces,
            timeout: Duration::from_secs(args.timeout),
            keeps_findings: !args.is_overview() || !args.namespaces.is_empty(),
            progress: Mutex::new((Progress::new(), 0)),
        },
        &args.contexts,
    );
    settle_across_clusters(&mut surveys, &args.namespaces);
    print(surveys, &args)
}

fn survey_all(plan: &Plan<'_>, contexts: &[String]) -> Vec<Survey> {
    let current = contexts.is_empty().then_some(None);
    let contexts: Vec<_> = contexts.iter().map(|name| Some(name.as_str())).chain(current).collect();
    let threads = contexts.len().min(CLUSTERS_AT_ONCE);
    let survey = |&context: &_| cluster::survey(plan, context);
    let mut surveys = Vec::from_iter(parallel::map_blocking(contexts.iter(), threads, survey));
    surveys.sort_by(|left, right| left.context.cmp(&right.context));
    surveys
}

/// Some things can be said only once every cluster has been read.
fn settle_across_clusters(surveys: &mut [Survey], namespaces: &[String]) {
    for name in namespaces {
        let lacks = |it: &Survey| it.is_complete() && it.rows.iter().all(|row| row.name != *name);
        if surveys.iter().all(lacks) {
            let error = InputError::of_file("", format!("there is no namespace {name}"));
            surveys[0].errors.push(error);
        }
    }
    // Clusters that are judged by the same files share their exceptions, and the notes on them.
    let mut sharing: Vec<_> = surveys.iter_mut().filter(|it| !it.basis.is_installed()).collect();
    let (clusters, mut times) = (sharing.len(), HashMap::<String, usize>::new());
    for survey in &mut sharing {
        survey.notes.retain(|note| {
            let time = times.entry(note.message.clone()).or_default();
            *time += 1;
            match note.kind {
                NoteKind::UnusedException => *time == clusters,
                _ => note.origin.is_none() || *time == 1,
            }
        });
    }
}

fn print(mut surveys: Vec<Survey>, args: &Args) -> anyhow::Result<ExitCode> {
    if surveys.len() > 1 {
        surveys.iter_mut().for_each(Survey::name_context_in_notes);
    }
    let mut report = Report::unusable(surveys.iter().flat_map(|it| it.errors.clone()).collect());
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout());
    if args.is_overview() {
        report.summary.denied = surveys.iter().flat_map(|it| &it.rows).map(|row| row.denied).sum();
        report::printed(overview::write(&mut out, &mut surveys, !args.namespaces.is_empty()))?;
        return Ok(report::status(&report));
    }
    report::printed(overview::headings(&mut io::stderr(), &surveys))?;
    let mut owners = Vec::new();
    for survey in &mut surveys {
        report.notes.append(&mut survey.notes);
        for (policy, sets) in std::mem::take(&mut survey.exception_sets) {
            report.exception_sets.entry(policy).or_default().extend(sets);
        }
        for mut workload in std::mem::take(&mut survey.workloads) {
            let mut outcomes = workload.take_outcomes(&survey.context);
            if workload.is_uncounted && args.output.suggest_exceptions {
                outcomes.clear();
            }
            owners.push(outcomes.len().max(1));
            let is_unjudged = outcomes.is_empty();
            report.add(Review { outcomes, ..Review::default() });
            if is_unjudged && args.output.format == Format::Json {
                let passing = Outcome { allowed: true, ..Outcome::default() };
                report.results.push(workload.about_owner(&survey.context, passing));
            }
        }
    }
    if args.output.format == Format::Json {
        let written = json::write(&mut out, &mut report, &owners, &surveys, &args.output);
        report::printed(written.and_then(|()| out.flush()))?;
    } else {
        report::print(&mut report, &args.output)?;
    }
    Ok(report::status(&report))
}
