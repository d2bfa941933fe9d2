//! Packages and publishes a release. The targets in mk/publish.mk call it.

mod archive;
mod artifact;
mod chart;
mod command;
mod crates;
mod image;
mod module;
mod notices;
mod policy_chart;
mod registry;
mod sbom;
mod tool;

use std::net::IpAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, Parser};
use picket::Module;
use picket_deploy::Registry;

use artifact::Artifact;
use crates::Workspace;
use registry::Client;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));

#[derive(Parser)]
enum Command {
    /// Pushes the modules, the image, their SBOMs and the charts, and prints values that pin them.
    Publish(Publish),
    /// Writes each module's files for Artifact Hub.
    Artifacthub(Destination),
    /// Writes each module's chart for Rancher, as a Helm repository.
    PolicyCharts(Destination),
    /// Packs builds of the `picket` command with their notices, and writes their checksums.
    Archives {
        /// Holds a folder for each Rust target, with `picket` and any further notices in it.
        #[arg(long)]
        programs: PathBuf,
        /// The archives go to `archives` in this folder.
        #[arg(long)]
        output: PathBuf,
    },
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
    /// A folder with the notices of the C library in that program. By default, this machine's glibc.
    #[arg(long)]
    libc_notices: Option<PathBuf>,
    /// Stops unless this is the tag of the version at hand.
    #[arg(long)]
    expected_tag: Option<String>,
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Publish(publish) => publish.run(),
        Command::Artifacthub(destination) => destination.write_artifacthub(),
        Command::PolicyCharts(destination) => destination.write_policy_charts().map(drop),
        Command::Archives { programs, output } => {
            command::write_all(&programs, &output.join("archives"))
        }
    };
    result
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

impl Destination {
    fn write_artifacthub(&self) -> Result<()> {
        xtask::artifacthub::write_all(&self.output.join("artifacthub"), &self.registry)
    }

    fn write_policy_charts(&self) -> Result<Vec<Artifact>> {
        policy_chart::write_all(&self.output.join("policy-charts"), &self.registry)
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
        archive::write(&output.join("pinned-values.yaml"), values)
    }

    /// The charts come last, so that they never appear before what they refer to.
    fn package(&self) -> Result<Vec<Artifact>> {
        let workspace = Workspace::read()?;
        let mut artifacts = Vec::new();
        for &module in Module::ALL {
            artifacts.extend(module::package(module, &self.destination.registry, &workspace)?);
        }
        if let Some(program) = &self.ca_sync {
            artifacts.extend(image::assemble(program, self.libc_notices.as_deref(), &workspace)?);
        }
        artifacts.push(chart::package()?);
        artifacts.extend(self.destination.write_policy_charts()?);
        Ok(artifacts)
    }
}

/// Some clients would push to Docker Hub if the first part did not look like a host.
fn qualified(text: &str) -> Result<Registry, &'static str> {
    let problem = "it must start with the registry's host, as in registry.example.com/picket";
    let registry: Registry = text.parse()?;
    let (host, has_port) = (host(&registry), registry.to_string().contains(':'));
    (host == "localhost" || host.contains('.') || has_port).then_some(registry).ok_or(problem)
}

/// The host, without its port.
fn host(registry: &Registry) -> String {
    registry.to_string().split(['/', ':']).take(1).collect()
}

fn is_loopback(registry: &Registry) -> bool {
    let host = host(registry);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn pinned_values(client: &Client, artifacts: &[Artifact]) -> String {
    let line = |artifact: &Artifact| match artifact.name.as_str() {
        chart::NAME => {
            format!("# The chart: oci://{}@{}\n", client.tagged(artifact), artifact.digest())
        }
        // The modules and the image. Charts and SBOMs have other tags.
        name if artifact.tag == TAG => format!("  {name}: {}\n", artifact.digest()),
        _ => String::new(),
    };
    format!(
        "registry: \"{}\"\ndigests:\n{}",
        client.registry,
        artifacts.iter().map(line).collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registry_must_start_with_what_every_client_takes_for_a_host() {
        for (text, expected) in [
            ("oci://Registry.example.com/a/b_c/", "Registry.example.com"),
            ("registry://localhost", "localhost"),
            ("mirror:5000/picket", "mirror"),
        ] {
            assert_eq!(host(&qualified(text).unwrap()), expected);
        }
        assert!(qualified("acme/picket").unwrap_err().contains("the registry's host"));
    }
}
