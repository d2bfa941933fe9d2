//! Lists objects page by page, so that memory does not grow with their number.

use kube::Client;
use kube::api::{ApiResource, DynamicObject, ListParams, Resource};
use kube::core::Request;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::Error;

/// As many as kubectl asks for.
const PAGE_SIZE: u32 = 500;

/// The objects of one page, as JSON. Those of a built-in kind lack `apiVersion` and `kind`.
pub type Page = Vec<Box<RawValue>>;

/// A list that is being read.
pub struct Pages {
    client: Client,
    request: Request,
    /// The parameters of the next page. Absent after the last, and after an error.
    next: Option<ListParams>,
    is_metadata_only: bool,
}

#[derive(Deserialize)]
struct List {
    metadata: ListMetadata,
    /// Kubernetes 1.30 leaves this out of some empty lists.
    items: Option<Page>,
}

#[derive(Deserialize)]
struct ListMetadata {
    #[serde(default, rename = "continue")]
    token: String,
}

impl Pages {
    /// The objects of one namespace, or else of the whole cluster.
    pub fn new(client: &Client, resource: &ApiResource, namespace: Option<&str>) -> Self {
        Self {
            client: client.clone(),
            request: Request::new(DynamicObject::url_path(resource, namespace)),
            next: Some(ListParams::default().limit(PAGE_SIZE)),
            is_metadata_only: false,
        }
    }

    /// Keeps only the objects that a field selector picks.
    pub fn fields(self, selector: &str) -> Self {
        Self { next: self.next.map(|parameters| parameters.fields(selector)), ..self }
    }

    /// Keeps only the objects that a label selector picks.
    pub fn labels(self, selector: &str) -> Self {
        Self { next: self.next.map(|parameters| parameters.labels(selector)), ..self }
    }

    /// Asks for nothing but each object's `metadata`.
    pub fn metadata_only(self) -> Self {
        Self { is_metadata_only: true, ..self }
    }

    /// The next page. After an error the list is incomplete, and there are no more.
    pub async fn next(&mut self) -> Option<Result<Page, Error>> {
        let mut parameters = self.next.take()?;
        let mut answer = self.fetch(&parameters).await;
        // When the list's snapshot has expired, the server offers to go on in a newer one.
        if let Err(kube::Error::Api(status)) = &answer
            && status.code == 410
            && let Some(token) = status.metadata.as_ref().and_then(|it| it.continue_.clone())
            && !token.is_empty()
        {
            parameters.continue_token = Some(token);
            answer = self.fetch(&parameters).await;
        }
        Some(answer.map_err(Error::from).map(|List { metadata, items }| {
            let has_more = !metadata.token.is_empty();
            self.next = has_more.then(|| parameters.continue_token(&metadata.token));
            items.unwrap_or_default()
        }))
    }

    async fn fetch(&self, parameters: &ListParams) -> kube::Result<List> {
        let request = match self.is_metadata_only {
            true => self.request.list_metadata(parameters),
            false => self.request.list(parameters),
        };
        self.client.request(request.map_err(kube::Error::BuildRequest)?).await
    }
}
