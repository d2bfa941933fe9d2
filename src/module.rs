//! The five policies, for callers that choose one at run time.

use crate::{
    CaHint, DeleteGuard, FieldError, HelmChartBlock, PodSecurity, Policy, Request, SingletonName,
    Verdict,
};

macro_rules! modules {
    ($($policy:ident = $name:literal,)+) => {
        keywords! {
            /// One of Picket's modules.
            pub enum Module { $($policy = $name,)+ }
        }

        /// A module with its settings.
        #[derive(Clone, Debug)]
        pub enum AnyPolicy {
            $(#[doc = $name] $policy($policy),)+
        }

        impl Module {
            /// Reads and checks settings, given as JSON.
            pub fn configure(self, settings: &str) -> Result<AnyPolicy, FieldError> {
                match self {
                    $(Self::$policy => $policy::from_json(settings).map(AnyPolicy::$policy),)+
                }
            }

            /// The JSON Schema of its settings: draft 7, with no references, so that it can be
            /// embedded in a Helm chart's.
            #[cfg(feature = "schema")]
            pub fn settings_schema(self) -> schemars::Schema {
                let generator = schemars::generate::SchemaSettings::draft07()
                    .with(|settings| settings.inline_subschemas = true)
                    .into_generator();
                let mut schema = match self {
                    $(Self::$policy => generator.into_root_schema_for::<$policy>(),)+
                };
                schema.insert("title".into(), self.name().into());
                schema
            }
        }

        impl AnyPolicy {
            /// See [`Policy::review`].
            pub fn review(&self, request: Request<'_>) -> Verdict {
                match self {
                    $(Self::$policy(policy) => policy.review(request),)+
                }
            }
        }
    };
}

modules! {
    PodSecurity = "pod-security",
    HelmChartBlock = "helmchart-block",
    SingletonName = "singleton-name",
    DeleteGuard = "delete-guard",
    CaHint = "ca-hint",
}
