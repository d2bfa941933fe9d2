//! Marks where the management CA is wanted. The controller reads the same settings, and writes it.

mod release;
mod settings;

use crate::edit::{Edit, edit, quoted};
use crate::error::require;
use crate::metadata::Metadata;
use crate::request::Side;
use crate::{Cluster, FieldError, Policy, Request, Verdict, path, syntax};
pub use settings::{CaHint, HINT_LABEL};

impl Policy for CaHint {
    fn check(&self) -> Result<(), FieldError> {
        self.namespace_selector.check().map_err(|error| error.under("namespaceSelector"))?;
        let reads_own_label = self.namespace_selector.keys().any(|key| key == HINT_LABEL);
        let problem = "cannot depend on picket/ca-hint, the label that this policy sets";
        require(!reads_own_label, "namespaceSelector", problem)?;
        syntax::DNS_SUBDOMAIN.exact("configMap", &self.config_map)?;
        syntax::LABEL_VALUE.exact("configMap", &self.config_map)?;
        syntax::DATA_KEY.exact("valuesKey", &self.values_key)?;
        syntax::VALUES_PATH.check("valuesPath", &self.values_path)?;
        syntax::DNS_SUBDOMAIN.patterns("helmReleases", &self.helm_releases)
    }

    fn decide(&self, request: &Request<'_>, _: &dyn Cluster) -> Result<Verdict, FieldError> {
        if !request.is_write() || !request.sub_resource.is_empty() {
            Ok(Verdict::allow())
        } else if request.kind.is("", "Namespace") {
            self.hint(request)
        } else if request.kind.is("helm.toolkit.fluxcd.io", "HelmRelease") {
            release::add_values(self, request)
        } else {
            Ok(Verdict::allow())
        }
    }
}

impl CaHint {
    fn hint(&self, request: &Request<'_>) -> Result<Verdict, FieldError> {
        let namespace = Metadata::of(request, Side::New)?;
        let is_selected = self.namespace_selector.matches(|key| namespace.label(key));
        let wanted = is_selected.then_some(self.config_map.as_str());
        if namespace.label(HINT_LABEL) == wanted {
            return Ok(Verdict::allow());
        }
        let change = wanted.map_or(Edit::Remove, |name| Edit::Set(quoted(name)));
        let edits = [(path!["metadata", "labels", HINT_LABEL], change)];
        request.read(Side::New, |object| edit(object, &edits)).map(Verdict::mutate)
    }
}
