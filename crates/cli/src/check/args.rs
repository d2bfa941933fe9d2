//! The flags of `picket check`.

use std::path::PathBuf;

use clap::ValueEnum;
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use picket::pod_security::{Level, Version};
use picket::{Module, Operation};
use picket_check::{Options, Requester};

const EXAMPLES: &str = "\
Examples:
  picket check deploy/
  helm template shop ./chart | picket check --namespace shop --level baseline
  picket check deploy/ --policies policies.yaml --format sarif > picket.sarif
  picket check deploy/ --suggest-exceptions > settings.yaml
  picket check deploy/ --settings settings.yaml

Exit status, in every format:
  0  nothing would be denied
  1  something would be denied
  2  unusable input or usage";

/// Give the cluster's verdict on manifests, before they reach it
///
/// Without --policies, pod-security runs alone. A controller is also judged by the Pods that it
/// would produce. No cluster is contacted.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// YAML or JSON files, directories of them, or - for standard input (the default in a pipe)
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,

    /// Succeed even if the input holds no Kubernetes object, as a commit hook needs
    #[arg(long)]
    allow_empty: bool,

    /// ClusterAdmissionPolicy YAML, as `helm template` and `picket import` print it; repeatable
    #[arg(short, long, value_name = "PATH", help_heading = "Policies")]
    #[arg(conflicts_with_all = ["module", "settings"])]
    pub policies: Vec<PathBuf>,

    /// The module to run alone
    #[arg(long, value_name = "NAME", default_value = "pod-security", help_heading = "Policies")]
    #[arg(value_parser = keywords(Module::ALL, Module::name))]
    pub module: Module,

    /// That module's settings, in YAML or JSON
    #[arg(short, long, value_name = "FILE", help_heading = "Policies")]
    pub settings: Option<PathBuf>,

    /// The Pod Security Standard; overrides the settings, where the default is restricted
    #[arg(short, long, value_parser = keywords(Level::ALL, Level::name), help_heading = "Policies")]
    pub level: Option<Level>,

    /// The Kubernetes version of the standard, latest or v1.N; overrides the settings
    #[arg(long, help_heading = "Policies")]
    pub version: Option<Version>,

    /// Treat policies in monitor mode as if they were in protect mode
    #[arg(long, help_heading = "Policies")]
    pub protect: bool,

    /// The namespace of objects that name none
    #[arg(short, long, value_name = "NS", default_value_t = Options::default().namespace)]
    #[arg(value_parser = NonEmptyStringValueParser::new(), help_heading = "Request")]
    namespace: String,

    /// What is done with each object
    #[arg(long, default_value = "create", ignore_case = true, help_heading = "Request")]
    operation: Verb,

    /// The user who does it
    #[arg(long = "as", value_name = "USER", default_value = Requester::DEFAULT_NAME)]
    #[arg(help_heading = "Request")]
    user: String,

    /// A group of that user; repeatable
    #[arg(long = "as-group", value_name = "GROUP", help_heading = "Request")]
    groups: Vec<String>,

    /// Where Kubewarden runs; its policies spare that namespace
    #[arg(long, value_name = "NS", default_value_t = Options::default().kubewarden_namespace)]
    #[arg(value_parser = NonEmptyStringValueParser::new(), help_heading = "Request")]
    kubewarden_namespace: String,

    /// How to print the report
    #[arg(long, default_value = "text", help_heading = "Output")]
    pub format: Format,

    /// Print the narrowest exceptions that would let the input pass, in place of the findings
    #[arg(long, help_heading = "Output")]
    pub suggest_exceptions: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Junit,
    Sarif,
}

#[derive(Clone, Copy, ValueEnum)]
enum Verb {
    Create,
    Delete,
}

impl Args {
    pub fn options(&self) -> Options {
        Options {
            namespace: self.namespace.clone(),
            operation: match self.operation {
                Verb::Create => Operation::Create,
                Verb::Delete => Operation::Delete,
            },
            requester: Requester::new(&self.user, &self.groups),
            kubewarden_namespace: self.kubewarden_namespace.clone(),
            allows_empty_input: self.allow_empty,
        }
    }
}

/// Parses one of the library's enums, and lists its words in help and completions.
fn keywords<T>(all: &[T], name: fn(T) -> &'static str) -> impl TypedValueParser<Value = T>
where
    T: Copy + Send + Sync + std::str::FromStr<Err = String> + 'static,
{
    PossibleValuesParser::new(all.iter().copied().map(name)).try_map(|word| word.parse::<T>())
}
