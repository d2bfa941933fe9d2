//! Packages and publishes a release. `make publish` and `make artifacthub` call it.

mod archive;
mod artifact;
mod chart;
mod image;
mod module;
mod registry;
mod tool;

use std::fs;
use std::net::IpAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser};
use picket::Module;
use picket_deploy::Registry;
use picket_testkit::files::repository;

use artifact::Artifact;
use registry::Client;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));

#[derive(Parser)]
enum Command {
    /// Pushes the modules, the chart and the image, and prints values that pin them.
    Publish(Publish),
    /// Writes each module's files for Artifact Hub.
    Artifacthub(Destination),
}

#[derive(Args)]
struct Destination {
    /// The registry's host and path, such as registry.example.com/picket.
    #[arg(long, value_parser = qualified)]
    registry: Registry,
    /// The folder for the files that describe the release.
    #[arg(long)]
    output: PathBuf,
}

#[derive(Args)]
struct Publish {
    #[command(flatten)]
    destination: Destination,
    /// The certificate of the registry's private CA.
    #[arg(long)]
    ca_file: Option<PathBuf>,
    /// Whether to do without TLS. By default, only on loopback and without a CA file.
    #[arg(long)]
    plain_http: Option<bool>,
    /// The cosign key to sign with.
    #[arg(long)]
    key: Option<String>,
    /// The static picket-ca-sync. Without it, no image is pushed.
    #[arg(long)]
    ca_sync: Option<PathBuf>,
    /// Stops unless this is the tag of the version at hand.
    #[arg(long)]
    expected_tag: Option<String>,
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Publish(publish) => publish.run(),
        Command::Artifacthub(destination) => destination.write_artifacthub(),
    };
    result
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

impl Destination {
    fn write_artifacthub(&self) -> Result<()> {
        xtask::artifacthub::write_all(&self.output.join("artifacthub"), &self.registry)
    }
}

impl Publish {
    fn run(self) -> Result<()> {
        if let Some(expected) = &self.expected_tag {
            ensure!(expected == TAG, "the tag is {expected}, but the source is at {TAG}");
        }
        let artifacts = self.package()?;
        self.destination.write_artifacthub()?;
        let Destination { registry, output } = self.destination;
        let plain_http =
            self.plain_http.unwrap_or(is_loopback(&registry) && self.ca_file.is_none());
        let client = Client { registry, ca_file: self.ca_file, plain_http };
        client.publish(&artifacts, self.key.as_deref())?;

        let values = pinned_values(&client, &artifacts);
        print!("{values}");
        let file = output.join("pinned-values.yaml");
        fs::write(&file, values).with_context(|| format!("cannot write {}", file.display()))
    }

    /// The chart comes last, so that it never appears before what it refers to.
    fn package(&self) -> Result<Vec<Artifact>> {
        let modules = Module::ALL.iter().map(|&it| module::package(it, &self.destination.registry));
        let image = self.ca_sync.iter().map(|program| image::assemble(program, TAG));
        modules.chain(image).chain([chart::package(&repository("charts/picket"))]).collect()
    }
}

/// Some clients would push to Docker Hub if the first part did not look like a host.
fn qualified(text: &str) -> Result<Registry, &'static str> {
    let problem = "it must start with the registry's host, as in registry.example.com/picket";
    Some(text.parse()?).filter(Registry::is_qualified).ok_or(problem)
}

fn is_loopback(registry: &Registry) -> bool {
    let host = registry.host();
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn pinned_values(client: &Client, artifacts: &[Artifact]) -> String {
    let line = |artifact: &Artifact| match artifact.name.as_str() {
        chart::NAME => {
            format!("# The chart: oci://{}@{}\n", client.tagged(artifact), artifact.digest())
        }
        name => format!("  {name}: {}\n", artifact.digest()),
    };
    format!(
        "registry: \"{}\"\ndigests:\n{}",
        client.registry,
        artifacts.iter().map(line).collect::<String>()
    )
}
