//! A request as the API server holds it while it asks the webhooks.

use picket::{Operation, Request, User};
use serde_json::{Value, json};

use super::{Labels, Object};
use crate::Requester;

pub(crate) struct AdmissionRequest<'a> {
    pub object: &'a Object,
    pub requester: &'a Requester,
    /// The labels of the object's namespace, if that is known.
    pub namespace_labels: Option<&'a Labels>,
    pub is_in_kubewarden_namespace: bool,
}

impl<'a> AdmissionRequest<'a> {
    /// `object` as the request's new object and as its old one, where it has them.
    pub fn new_and_old<T: Copy>(&self, object: T) -> (Option<T>, Option<T>) {
        let unless = |operation| (self.object.operation != operation).then_some(object);
        (unless(Operation::Delete), unless(Operation::Create))
    }

    /// What a module is sent.
    pub fn for_module(&self) -> Request<'a> {
        let (object, old_object) = self.new_and_old(self.object.json());
        let Requester { username, groups } = self.requester;
        let groups: Vec<_> = groups.iter().map(|group| group.as_str().into()).collect();
        Request {
            kind: self.object.gvk.group_kind(),
            operation: self.object.operation,
            namespace: self.object.request_namespace().into(),
            name: self.object.name().into(),
            sub_resource: "".into(),
            user: User { username: username.as_str().into(), groups: groups.into() },
            object,
            old_object,
        }
    }

    /// The `request` that match conditions read. As in the API server, empty texts are left out.
    pub fn for_conditions(&self) -> Value {
        let object @ Object { gvk, plural, .. } = self.object;
        let resource = json!({"group": gvk.group, "version": gvk.version, "resource": plural});
        let options = match self.object.operation {
            Operation::Delete => "DeleteOptions",
            Operation::Update => "UpdateOptions",
            _ => "CreateOptions",
        };
        let mut request = json!({
            "kind": gvk, "requestKind": gvk, "resource": resource,
            "requestResource": resource, "operation": self.object.operation, "userInfo": self.requester,
            "dryRun": false, "options": {"apiVersion": "meta.k8s.io/v1", "kind": options},
        });
        for (key, text) in [("name", object.name()), ("namespace", object.request_namespace())] {
            if !text.is_empty() {
                request[key] = text.into();
            }
        }
        request
    }
}
