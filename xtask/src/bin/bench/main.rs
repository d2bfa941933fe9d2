//! `make bench`: what each module costs per request, as a multiple of a module that does nothing.

mod cases;
mod runner;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use picket::Module;
use picket_testkit::cluster::Scratch;
use serde_json::{Value, json};
use xtask::metadata::{Metadata, dist_path};
use xtask::statistics::median;

use cases::Case;
use runner::{Contestant, Runner};

/// Each turn lasts about this long, so that a disturbance hits all contestants alike.
const TURN_SECONDS: f64 = 0.008;

#[derive(Parser)]
struct Args {
    /// The one-check module in xtask/baseline
    baseline: PathBuf,
    /// The `picket` command
    picket: PathBuf,
    /// Other annotated modules to run on the Pods, with empty settings
    #[arg(long, env = "PEER_MODULES", value_delimiter = ':')]
    peers: Vec<PathBuf>,
    /// Only the cases whose names hold this
    #[arg(long, env = "BENCH_FILTER", default_value = "")]
    filter: String,
    /// How many turns each contestant gets; the median counts
    #[arg(long, env = "BENCH_ROUNDS", default_value_t = 25, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let mut cases = cases::all(&args.picket)?;
    cases.retain(|case| case.name.contains(&args.filter));

    let scratch = Scratch::create();
    let annotated = |name: &str, wasm: &[u8]| -> Result<PathBuf> {
        Ok(scratch.write(name, Metadata::of(Module::PodSecurity)?.annotate(wasm)?))
    };
    let limit = annotated("limit.wasm", &wat::parse_str(include_str!("limit.wat"))?)?;
    let baseline = annotated("baseline.wasm", &std::fs::read(&args.baseline)?)?;
    let references = [baseline].into_iter().chain(args.peers.iter().cloned());
    let mut contestants: Vec<_> =
        references.map(|module| Contestant { module, settings: json!({}) }).collect();
    let reference_count = contestants.len();
    let mut limits = BTreeMap::new();
    let mut lineups = Vec::new();
    for case in &cases {
        let mut enter = |module: PathBuf, settings: &Value| {
            contestants.push(Contestant { module, settings: settings.clone() });
            contestants.len() - 1
        };
        let own = enter(dist_path(case.module), &case.settings);
        let limit = limits
            .entry(case.limit_settings.to_string())
            .or_insert_with(|| enter(limit.clone(), &case.limit_settings));
        // The other modules are for Pods, and get no settings.
        let is_comparable =
            case.request["kind"]["kind"] == "Pod" && case.limit_settings == json!({});
        let others = 0..if is_comparable { reference_count } else { 0 };
        lineups.push(Vec::from_iter([*limit, own].into_iter().chain(others)));
    }
    let runner = Runner::start(contestants)?;

    println!("{}; median of {} interleaved rounds.\n", runner.method(), args.rounds);
    let mut header =
        String::from("| Module | Request | kB | Verdict | Limit, µs | Picket | Baseline |");
    for peer in &args.peers {
        header += &format!(" {} |", peer.file_stem().context("a peer's file name")?.display());
    }
    println!("{header}\n|---|---|--:|---|--:|{}", "--:|".repeat(reference_count + 1));
    for (case, lineup) in cases.iter().zip(lineups) {
        println!("{}", row(&runner, case, &lineup, args.rounds, reference_count + 1)?);
    }
    Ok(())
}

/// `lineup` starts with the limit, then Picket's module.
fn row(
    runner: &Runner,
    case: &Case,
    lineup: &[usize],
    rounds: u16,
    columns: usize,
) -> Result<String> {
    let verdict = runner.verdict(lineup[1], &case.request)?;
    let estimate = runner.seconds_per_request(lineup[0], &case.request, 3)?;
    let batch = (TURN_SECONDS / estimate).ceil().clamp(1.0, 1000.0) as u32;
    let mut samples = vec![Vec::new(); lineup.len()];
    for round in 0..usize::from(rounds) {
        for turn in 0..lineup.len() {
            let slot = (round + turn) % lineup.len();
            samples[slot].push(runner.seconds_per_request(lineup[slot], &case.request, batch)?);
        }
    }
    let kilobytes = case.request.to_string().len() as f64 / 1000.0;
    let limit = median(samples[0].clone()) * 1e6;
    let mut row =
        format!("| {} | {} | {kilobytes:.1} | {verdict} | {limit:.0} |", case.module, case.name);
    for own in &samples[1..] {
        row +=
            &format!(" {:.2} |", median(own.iter().zip(&samples[0]).map(|(a, b)| a / b).collect()));
    }
    Ok(row + &" |".repeat(columns + 1 - lineup.len()))
}
