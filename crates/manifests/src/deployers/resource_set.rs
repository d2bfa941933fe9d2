//! Flux Operator's ResourceSet, whose templates are not rendered.

use super::flux_source::changes_source;
use super::reader::Reader;
use crate::fields::{items, text};

impl Reader<'_> {
    pub fn resource_set(&mut self) {
        let spec = &self.object.value["spec"];
        for inner in items(&spec["resources"]).map(|it| &it["spec"]).filter(|it| changes_source(it))
        {
            let path = text(&inner["path"]).or(text(&inner["chart"]["spec"]["chart"]));
            path.inspect(|path| self.may_use(path));
        }
        // A text does not tell which path it will patch.
        if text(&spec["resourcesTemplate"]).is_some_and(|it| it.contains("patches")) {
            self.may_use("");
        }
        self.fail("only Flux Operator fills in its templates; check the output of `flux-operator build rset`");
    }
}
