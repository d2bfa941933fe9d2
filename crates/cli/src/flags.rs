//! The flags that several commands share: for the manifests, the policies and the request.

mod manifests;

use std::path::PathBuf;

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use itertools::Itertools;
use picket::pod_security::{Level, Version};
use picket::syntax::DNS_LABEL;
use picket::{FieldError, Module, Operation};
use picket_check::{InputError, Options, Policies, Requester, Source};
use picket_manifests::input;

pub use manifests::ManifestFlags;

#[derive(clap::Args)]
pub struct PolicyFlags {
    /// The chart's values, or a HelmRelease that holds them; repeatable, and merged as Helm does
    #[arg(long, value_name = "FILE", help_heading = "Policies")]
    #[arg(conflicts_with_all = ["policies", "module", "settings"])]
    pub values: Vec<PathBuf>,

    /// ClusterAdmissionPolicy YAML, as `helm template` and `picket import` print it; repeatable
    #[arg(short, long, value_name = "PATH", help_heading = "Policies")]
    #[arg(conflicts_with_all = ["module", "settings"])]
    pub policies: Vec<PathBuf>,

    /// The module to run alone
    #[arg(long, value_name = "NAME", default_value = "pod-security", help_heading = "Policies")]
    #[arg(value_parser = keywords(Module::ALL, Module::name))]
    pub module: Module,

    /// That module's settings, in YAML or JSON; repeatable, and merged as Helm merges values
    #[arg(short, long, value_name = "FILE", help_heading = "Policies")]
    pub settings: Vec<PathBuf>,

    /// The Pod Security Standard; overrides the settings, where the default is restricted
    #[arg(short, long, value_parser = keywords(Level::ALL, Level::name), help_heading = "Policies")]
    pub level: Option<Level>,

    /// The Kubernetes version of the standard, latest or v1.N; overrides the settings
    #[arg(long, help_heading = "Policies")]
    pub version: Option<Version>,

    /// Treat policies in monitor mode as if they were in protect mode
    #[arg(long, help_heading = "Policies")]
    pub protect: bool,
}

#[derive(clap::Args)]
pub struct RequestFlags {
    /// The namespace of objects that name none; without it they are assumed to be in default
    #[arg(short, long, value_name = "NS")]
    #[arg(value_parser = NonEmptyStringValueParser::new(), help_heading = "Request")]
    namespace: Option<String>,

    /// What is done with each object
    #[arg(long, default_value = "create", ignore_case = true, help_heading = "Request")]
    #[arg(value_parser = ["create", "delete"])]
    operation: String,

    /// The user who does it; without one, a deployer of every exception set
    #[arg(long = "as", value_name = "USER", default_value = Requester::DEFAULT_NAME)]
    #[arg(help_heading = "Request")]
    user: String,

    /// A group of that user, where only system:masters makes an administrator; repeatable
    #[arg(long = "as-group", value_name = "GROUP", help_heading = "Request")]
    groups: Vec<String>,

    /// Where Kubewarden runs; its policies spare that namespace
    #[arg(long, value_name = "NS", default_value_t = Options::default().kubewarden_namespace)]
    #[arg(value_parser = NonEmptyStringValueParser::new(), help_heading = "Request")]
    kubewarden_namespace: String,
}

impl PolicyFlags {
    /// Acts as `--protect`, except on values. Those protect anyway, and say whether pod-defaults does.
    pub fn assume_protection(&mut self) {
        self.protect |= self.values.is_empty();
    }

    /// An AdmissionPolicy that names no namespace is in `default_namespace`.
    pub fn load(&self, default_namespace: &str) -> Result<Policies, Vec<InputError>> {
        self.parse(&self.read()?, default_namespace)
    }

    /// The files of `--values`, `--policies` or `--settings`.
    pub fn read(&self) -> Result<Vec<Source>, Vec<InputError>> {
        let settings = self.values.iter().chain(&self.settings).map(|path| input::source(path));
        let all = input::read(&self.policies).into_iter().chain(settings);
        let (files, errors): (_, Vec<_>) = all.partition_result();
        if errors.is_empty() { Ok(files) } else { Err(errors) }
    }

    /// The policies in the `files` that [`Self::read`] gave.
    pub fn parse(&self, files: &[Source], namespace: &str) -> Result<Policies, Vec<InputError>> {
        let mut policies = if !self.values.is_empty() {
            Policies::of_values(files).map_err(|error| vec![error])?
        } else if self.policies.is_empty() {
            Policies::of_settings(self.module, files).map_err(|error| vec![error])?
        } else {
            Policies::read(files, namespace)?
        };
        policies.set_profile(self.level, self.version);
        if self.protect {
            policies.protect();
        }
        Ok(policies)
    }

    /// The files that these flags name.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.values.iter().chain(&self.policies).chain(&self.settings)
    }
}

impl RequestFlags {
    pub fn options(&self) -> Options {
        let is_deletion = self.operation.eq_ignore_ascii_case("delete");
        Options {
            namespace: self.namespace.clone(),
            operation: if is_deletion { Operation::Delete } else { Operation::Create },
            requester: Requester::new(&self.user, &self.groups),
            kubewarden_namespace: self.kubewarden_namespace.clone(),
        }
    }
}

/// Parses one of the library's enums, and lists its words in help and completions.
pub fn keywords<T>(all: &[T], name: fn(T) -> &'static str) -> impl TypedValueParser<Value = T>
where
    T: Copy + Send + Sync + std::str::FromStr<Err = String> + 'static,
{
    PossibleValuesParser::new(all.iter().copied().map(name)).try_map(|word| word.parse::<T>())
}

pub fn namespace_pattern(text: &str) -> Result<String, FieldError> {
    DNS_LABEL.pattern(&text.into()).map(|()| text.to_owned())
}
