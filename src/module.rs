//! The policies, for callers that choose one at run time.

use crate::{
    CaHint, DeleteGuard, FieldError, HelmChartBlock, PodDefaults, PodSecurity, Policy, Request,
    SingletonName, Verdict,
};

macro_rules! modules {
    ($($policy:ident = $name:literal with $rules:ident,)+) => {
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

            /// Calls one of its waPC functions natively, as a host would call the wasm.
            pub fn call(self, function: &str, payload: &[u8]) -> wapc_guest::CallResult {
                let functions = match self {
                    $(Self::$policy => crate::guest::functions::<$policy>(),)+
                };
                let named = functions.iter().find(|(name, _)| *name == function);
                named.ok_or("the module has no such function")?.1(payload)
            }

            /// The JSON Schema of its settings: draft 7, with no references, so that it can be
            /// embedded in a Helm chart's.
            #[cfg(feature = "schema")]
            pub fn settings_schema(self) -> schemars::Schema {
                match self {
                    $(Self::$policy => crate::schema::of::<$policy>($name, crate::schema::$rules()),)+
                }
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

// Each policy, its name, and the function in `schema` with the rules of its settings.
modules! {
    PodSecurity = "pod-security" with pod_security,
    HelmChartBlock = "helmchart-block" with helmchart_block,
    SingletonName = "singleton-name" with singleton_name,
    DeleteGuard = "delete-guard" with delete_guard,
    CaHint = "ca-hint" with ca_hint,
    PodDefaults = "pod-defaults" with pod_security,
}

impl Module {
    /// Whether it changes objects, which its policy must then be allowed to.
    pub fn is_mutating(self) -> bool {
        matches!(self, Self::CaHint | Self::PodDefaults)
    }
}
