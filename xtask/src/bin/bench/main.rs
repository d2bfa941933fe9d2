//! `make bench`: what each module costs per request, as a multiple of a module that does nothing.

mod cases;
mod runner;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use picket::Module;
use picket_testkit::cluster::Scratch;
use serde_json::{Value, json};
use xtask::metadata::{Metadata, dist_path};
use xtask::statistics::median;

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
    let mut cases = cases::all()?;
    cases.retain(|case| case.name.contains(&args.filter));
    let mut excused = Vec::new();
    if std::env::var_os("PICKET_DATA").is_some() {
        excused = cases::excused_pods(&args.picket)?;
    } else {
        eprintln!("PICKET_DATA is not set, so the fleet's excused pods are left out.");
    }

    let scratch = Scratch::create();
    let annotated = |name: &str, wasm: &[u8]| -> Result<PathBuf> {
        Ok(scratch.write(name, Metadata::of(Module::PodSecurity)?.annotate(wasm)?))
    };
    let limit = annotated("limit.wasm", &answering(br#"{"accepted":true}"#)?)?;
    let baseline = annotated("baseline.wasm", &std::fs::read(&args.baseline)?)?;
    let references = [baseline].into_iter().chain(args.peers.iter().cloned());
    let mut contestants: Vec<_> =
        references.map(|module| Contestant { module, settings: json!({}) }).collect();
    let reference_count = contestants.len();
    let mut enter = |module: PathBuf, settings: &Value| {
        contestants.push(Contestant { module, settings: settings.clone() });
        contestants.len() - 1
    };
    let limit = enter(limit, &json!({}));
    let lineups = Vec::from_iter(cases.iter().map(|case| {
        // The other modules are for Pods.
        let others = 0..if case.request["kind"]["kind"] == "Pod" { reference_count } else { 0 };
        let own = enter(dist_path(case.module), &case.settings);
        Vec::from_iter([limit, own].into_iter().chain(others))
    }));
    // The host parses a mutated object, copies it and makes a patch of it, whoever has changed it.
    let mut mutations = Vec::new();
    for (case, lineup) in cases.iter().zip(&lineups) {
        let payload = json!({"request": case.request, "settings": case.settings}).to_string();
        let answer =
            case.module.call("validate", payload.as_bytes()).map_err(anyhow::Error::msg)?;
        if serde_json::from_slice::<Value>(&answer)?.get("mutated_object").is_some() {
            let name = format!("{}-{}.wasm", case.module, case.name);
            let replay = annotated(&name, &answering(&answer)?)?;
            mutations.push((case, [enter(replay, &json!({})), lineup[1]]));
        }
    }
    let by_sets = Vec::from_iter(excused.iter().map(|pod| {
        pod.settings.each_ref().map(|settings| enter(dist_path(Module::PodSecurity), settings))
    }));
    let runner = Runner::start(contestants)?;

    println!("{}; median of {} interleaved rounds.\n", runner.method(), args.rounds);
    let mut header =
        String::from("| Module | Request | kB | Verdict | Limit, µs | Picket | Baseline |");
    for peer in &args.peers {
        header += &format!(" {} |", peer.file_stem().context("a peer's file name")?.display());
    }
    println!("{header}\n|---|---|--:|---|--:|{}", "--:|".repeat(reference_count + 1));
    for (case, lineup) in cases.iter().zip(lineups) {
        let (module, name) = (case.module, &case.name);
        let kilobytes = case.request.to_string().len() as f64 / 1000.0;
        let verdict = runner.verdict(lineup[1], &case.request)?;
        let cells = cells(&runner, &case.request, &lineup, args.rounds)?;
        let empty = " |".repeat(reference_count + 2 - lineup.len());
        println!("| {module} | {name} | {kilobytes:.1} | {verdict} |{cells}{empty}");
    }
    println!("\n| Module | Request | The same answer ready made, µs | Picket |\n|---|---|--:|--:|");
    for (case, lineup) in mutations {
        ensure!(
            runner.verdict(lineup[0], &case.request)? == "mutate",
            "{} is not changed",
            case.name
        );
        let cells = cells(&runner, &case.request, &lineup, args.rounds)?;
        println!("| {} | {} |{cells}", case.module, case.name);
    }
    println!("\n| Excused pod | Limit, µs | 1 set | 50 sets | 1,000 sets |\n|---|--:|--:|--:|--:|");
    for (pod, lineup) in excused.iter().zip(by_sets) {
        for contestant in lineup {
            ensure!(runner.verdict(contestant, &pod.request)? == "allow", "{} is denied", pod.name);
        }
        let lineup = [&[limit], &lineup[..]].concat();
        println!("| {} |{}", pod.name, cells(&runner, &pod.request, &lineup, args.rounds)?);
    }
    Ok(())
}

/// A module that gives this answer to every request.
fn answering(answer: &[u8]) -> Result<Vec<u8>> {
    let escaped = String::from_iter(answer.iter().map(|byte| format!("\\{byte:02x}")));
    let text = include_str!("limit.wat").replace("LENGTH", &answer.len().to_string());
    Ok(wat::parse_str(text.replace("ANSWER", &escaped))?)
}

/// The microseconds of the first in `lineup`, and then the others as multiples of it.
fn cells(runner: &Runner, request: &Value, lineup: &[usize], rounds: u16) -> Result<String> {
    let estimate = runner.seconds_per_request(lineup[0], request, 3)?;
    let batch = (TURN_SECONDS / estimate).ceil().clamp(1.0, 1000.0) as u32;
    let mut samples = vec![Vec::new(); lineup.len()];
    for round in 0..usize::from(rounds) {
        for turn in 0..lineup.len() {
            let slot = (round + turn) % lineup.len();
            samples[slot].push(runner.seconds_per_request(lineup[slot], request, batch)?);
        }
    }
    let mut row = format!(" {:.0} |", median(samples[0].clone()) * 1e6);
    for own in &samples[1..] {
        row +=
            &format!(" {:.2} |", median(own.iter().zip(&samples[0]).map(|(a, b)| a / b).collect()));
    }
    Ok(row)
}
