//! The policies by which a cluster is judged.

use picket::Module;
use picket_check::{InputError, Policies, Source};
use picket_cluster::Error;
use picket_deploy::{KUBEWARDEN_GROUP, module_of};
use serde::Serialize;
use serde_json::{Value, json};

use super::reader::Reader;
use crate::flags::PolicyFlags;

/// Where a scan's policies come from.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Basis {
    /// The cluster has them.
    Installed,
    /// `--policies` names them.
    Files,
    /// One module runs alone, so nothing says which namespaces it would spare.
    #[default]
    Module,
}

impl Basis {
    /// The basis that the flags ask for, unless they leave that to the cluster.
    pub fn of_flags(flags: &PolicyFlags) -> Option<Self> {
        if !flags.policies.is_empty() {
            return Some(Self::Files);
        }
        let names_module = flags.paths().next().is_some() || flags.module != Module::PodSecurity;
        names_module.then_some(Self::Module)
    }

    pub fn is_installed(self) -> bool {
        self == Self::Installed
    }
}

/// Picket's policies in the cluster, in protect mode. The guards alone would deny no pod, so
/// without a pod-security policy there is nothing to judge by.
pub fn installed(
    reader: &Reader<'_>,
    flags: &PolicyFlags,
) -> Result<Option<Policies>, Vec<String>> {
    let mut objects = list(reader).map_err(|error| {
        vec![format!(
            "cannot read the installed policies: {error}; grant that, or name the policies with \
             --policies or --settings"
        )]
    })?;
    let module = |policy: &Value| policy["spec"]["module"].as_str().and_then(module_of);
    objects.retain(|it| module(it).is_some() && it["metadata"]["deletionTimestamp"].is_null());
    if !objects.iter().any(|policy| module(policy) == Some(Module::PodSecurity)) {
        return Ok(None);
    }
    let text = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
    let messages =
        |errors: Vec<InputError>| Vec::from_iter(errors.into_iter().map(|it| it.message));
    let mut policies =
        Policies::read(&[Source { name: String::new(), text }], "").map_err(messages)?;
    flags.adjust(&mut policies);
    policies.protect();
    Ok(Some(policies))
}

fn list(reader: &Reader<'_>) -> Result<Vec<Value>, Error> {
    let is_policy = |kind: &str| matches!(kind, "ClusterAdmissionPolicy" | "AdmissionPolicy");
    let mut all = Vec::new();
    for kind in reader.served(KUBEWARDEN_GROUP, is_policy)? {
        all.extend(reader.objects(&kind)?);
    }
    Ok(all)
}
